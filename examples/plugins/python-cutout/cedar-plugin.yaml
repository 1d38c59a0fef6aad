version: 1
description: An example in Python, which blanks a random square of an image
license: Apache-2.0
source: https://github.com/cedar-engine/cedar-engine/tree/main/examples/plugins/python-cutout
