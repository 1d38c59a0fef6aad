version: 1
description: Drops low-quality and repetitive text, by the filters of the Gopher paper
license: Apache-2.0
source: https://github.com/cedar-engine/cedar-engine/tree/main/plugins/library/quality
