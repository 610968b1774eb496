// Resolves names, checks types and the order of statements.
#pragma once

#include <string>
#include <vector>

#include "te/imports.h"
#include "te/module.h"

namespace stridegen::te {

// Throws a CompileError with every independent error that it finds.
Module check(const std::vector<ParsedFile>& files);
// For a file whose imports, if it has any, are to be ignored.
Module check(const syntax::File& file);

// The `const`s and `type`s, which -D may override.
std::vector<std::string> overridable_names(const syntax::File& file);
// Returns false if no `const` or `type` has that name. Throws CompileError for a malformed value.
bool override_definition(syntax::File& file, const std::string& name, const std::string& value);

}  // namespace stridegen::te
