// Each function has one mistake, and the comment before it has words that the error must have.

import { Image, Sample } from "cedar";

// Unknown option 'pointwize'
@transform({ pointwize: true })
function a(image: Image): void {}

// 'cost' must be a number
@transform({ cost: "high" })
function b(image: Image): void {}

// Otherwise return its new value
@transform
function c(text: string): void {}

// A filter returns bool
@filter
function d(text: string): void {}

// A flat-map returns an array
@flatMap
function e(text: string): string { return text; }

// An argument is a field
@transform
function f(image: Float32Array): void {}

// either fields, each an argument named after one, or one Sample
@transform
function g(image: Image, sample: Sample): void {}

class Table { ids: Map<string, i32> = new Map<string, i32>(); }

// Make other fields private
@transform
function h(image: Image, p: Table): void {}

class Computed { size: i32 = 2 * 16; }

// it must be a literal
@transform
function i(image: Image, p: Computed): void {}

class Fixed { readonly size: i32 = 2; }

// cannot be readonly
@transform
function j(image: Image, p: Fixed): void {}
