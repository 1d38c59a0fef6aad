version: 1
description: An example in C with no SDK, which inverts an image
license: Apache-2.0
source: https://github.com/cedar-engine/cedar-engine/tree/main/examples/plugins/c-invert
