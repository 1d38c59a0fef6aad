export { asset, assetText, fail } from "./host";
export { Image } from "./image";
export { Rng } from "./rng";
export { Sample } from "./sample";
export { SourceFile, SourceRecord } from "./source";
export { Struct } from "./struct";
export { Tensor } from "./tensor";
export { Kind, Role, Value } from "./value";
