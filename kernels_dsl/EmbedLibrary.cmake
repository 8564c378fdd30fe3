# Writes OUTPUT, the C++ file that defines Library.h's function to give the files in INPUTS.

set(entries "")
foreach(input IN LISTS INPUTS)
  cmake_path(GET input STEM name)
  file(READ ${input} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${bytes}")
  string(APPEND entries "      {\"${name}\", \"${text}\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"kernels_dsl/Library.h\"

llvm::ArrayRef<kiln::frontend::LibraryFile> kiln::frontend::libraryFiles() {
  static constexpr LibraryFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
