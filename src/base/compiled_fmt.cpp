// fmt's compiled part. Distributions ship it only as a shared library, which would load libstdc++ at every
// start, and which the VM's static init can't use. fmt has no public way to build it into a program.

#include <fmt/format-inl.h>

template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
