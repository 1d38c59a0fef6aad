version: 1
description: An example in AssemblyScript, which blanks a grid of squares in an image
license: Apache-2.0
source: https://github.com/cedar-engine/cedar-engine/tree/main/examples/plugins/assemblyscript-grid-mask
