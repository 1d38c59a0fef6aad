export { asset, assetText, fail } from "./host";
export { Image } from "./image";
export { Rng } from "./rng";
export { Sample } from "./sample";
export { Tensor } from "./tensor";
export { Role } from "./value";
