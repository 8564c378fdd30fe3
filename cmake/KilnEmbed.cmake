# A script of kiln_add_bundle. It writes OUTPUT, which defines NAME_data and NAME_size from BUNDLE.

file(SHA256 ${BUNDLE} hash)
file(SIZE ${BUNDLE} size)
# Quoted twice: for the assembler, and then for C.
string(REGEX REPLACE [[(["\\])]] [[\\\\\\\1]] path "${BUNDLE}")
file(CONFIGURE OUTPUT ${OUTPUT} @ONLY CONTENT [[
/* Written by kiln_add_bundle. */
__asm__("/* @hash@ */\n"
        ".pushsection .rodata\n"
        ".globl @NAME@_data, @NAME@_size\n"
        ".hidden @NAME@_data, @NAME@_size\n"
        ".balign 8\n"
        "@NAME@_size: .quad @size@\n"
        "@NAME@_data: .incbin \"@path@\"\n"
        ".popsection\n");
]])
file(TOUCH ${OUTPUT})
