// Relacy's headers, without the macros that they leave behind. Only engine.cc may include this,
// and last: Relacy defines operator new inline.

#ifndef WEFT_VERIFICATION_ENGINE_RELACY_H_
#define WEFT_VERIFICATION_ENGINE_RELACY_H_

#if !__has_include(<relacy/relacy.hpp>)
#error "model tests need Relacy's headers: on Debian and Ubuntu, install relacy-dev"
#endif

#include <relacy/relacy.hpp>  // IWYU pragma: export

#undef new
#undef delete
#undef malloc
#undef calloc
#undef realloc
#undef free

#endif  // WEFT_VERIFICATION_ENGINE_RELACY_H_
