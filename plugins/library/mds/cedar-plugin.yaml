version: 1
description: A source for the MDS shards that MosaicML's streaming library writes.
license: Apache-2.0
source: https://github.com/cedar-engine/cedar-engine/tree/main/plugins/library/mds
