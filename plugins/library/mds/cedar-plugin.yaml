version: 1
description: A source for the MDS shards that MosaicML's streaming library writes.
license: Apache-2.0
