// The entry file that gives every plugin the ABI's exports.
export { cedar_buffer, cedar_run, cedar_setup, cedar_specs } from "cedar/abi";
