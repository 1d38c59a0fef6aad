//! The quality and repetition rules of the Gopher paper (Rae et al., 2021, appendix A.1.1).
#![forbid(unsafe_code)]
