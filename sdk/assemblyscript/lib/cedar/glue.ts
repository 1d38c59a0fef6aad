// Everything that the compiler transform's code refers to.
export { register, Step } from "./abi";
export { fromOptional, fromValue, toOptional, toValue } from "./convert";
export { current } from "./host";
export { param } from "./params";
export { Reader } from "./reader";
export { Rng } from "./rng";
export { Sample } from "./sample";
export { SourceFile, SourceRecord } from "./source";
export { Writer } from "./writer";
