#include "tests/frontend/Refusals.h"

namespace kiln::frontend::test {

// clang-format off
std::vector<Refusal> syntaxRefusals() {
  return {
      {inBody("a = ${1}"), "'{' is not part of the language"},
      {inBody("a = $\u201Cb\u201D"), "the character U+201C may stand only in a comment or a string"},
      {inBody("a =$\u00A0" "1"), "the character U+00A0 may stand only in a comment or a string"},
      {inBody("caf$\xE9 = 1"), "the byte 0xE9 is not valid UTF-8; save the file as UTF-8"},
      {"def f():\n\tpass\n$        pass\n", "this line's indentation depends on the width of a tab; indent with spaces alone, or tabs alone"},
      {inBody("if c:\n    pass\n  $pass"), "this line's indentation matches no enclosing block"},
      {inBody("a = $(1 +\nb = 2"), "this '(' is never closed"},
      {inBody("a = 1$]"), "this ']' closes nothing"},
      {inBody("a = (1,\n2$]"), "this ']' does not match the '(' on line 3"},
      {inBody("print($\"a)"), "this string is never closed"},
      {inBody("$'''a\nb"), "this string is never closed"},
      {inBody("print($f\"{s}\")"), "there are no f-strings; give 'print' its values as arguments"},
      {inBody("print(\"a$\\xZZ\")"), "'\\x' is not followed by the code of a character other than null"},
      {inBody("a = $1.0f"), "'1.0f' is not a number"},
      {inBody("a = $1__0"), "'1__0' is not a number"},
      {inBody("a = $0x"), "'0x' is not a number"},
      {inBody("a = $1e+"), "'1e+' is not a number"},
      {inBody("a = $017"), "the integer '017' starts with 0; drop the 0, or write '0o' for octal"},

      {inBody("if c$\n  pass"), "expected ':', but found the end of the line"},
      {inBody("if c:\n$pass"), "expected an indented block, but found 'pass'"},
      {"kernel k():$", "expected an indented block, but found the end of the file"},
      {inBody("a = 1\n  $b = 2"), "expected a statement, but found an indented line"},
      {inBody("a = 1 +$"), "expected an expression, but found the end of the line"},
      {inBody("a = maximum(1 $2)"), "expected ',' or ')', but found '2'"},
      {inBody("a = load(x[$])"), "expected an index, or '()' for a tensor of rank 0, but found ']'"},
      {inBody("a, b $+= 1"), "expected '=' after a tuple of names, but found '+='"},
      {"$N = 4\n", "expected 'import', 'const', 'record', 'def' or 'kernel', but found 'N'"},
      {"kernel k(x$):\n  grid(1)\n", "expected ':' and the type of 'x', but found ')'"},
      {"kernel k[T$]():\n  grid(1)\n", "expected the types to choose from, as in 'T: (bf16, f32)', but found ']'"},
      {inBody("a = reduce($lambda a, b: a, t)"), "'lambda' is Python's, and not part of Kiln; write a 'def'"},
      {inBody("$del t"), "'del' is Python's, and not part of Kiln"},
      {inBody("a = sum(axis=0, $t)"), "the argument 't' has no name, but follows 'axis='"},
      {inBody("$break"), "'break' is outside any loop"},
      {inBody("$def f(): pass"), "'def' may stand only at the top level of a file"},
      {inBody("$y[i] = t"), "cannot assign to 'y[i]'; write a tensor with 'store(y[i], value)', and make a new tile with 'where'"},
      {inBody("a, $b + 1 = 1, 2"), "cannot assign to 'b + 1', which is neither a name nor a tuple of names"},
      {"def f(a$: f32): pass\n", "a 'def' declares no types; it takes and returns any values"},
      {"def f(a, $a): pass\n", "there is already a parameter 'a'"},
      {"def f(): pass\nconst $f = 1\n", "'f' is already declared, on line 1"},
      {"kernel k(): grid(1)\nkernel $k(): grid(1)\n", "'k' is already declared, on line 1"},
      {"import $util\n", "cannot import 'util', since this source is a string with no folder to import from"},
      {"import $random\n", "cannot import 'random', since this source is a string with no folder to import from; the library's is 'import kiln.random'"},
  };
}

std::vector<Refusal> signatureRefusals() {
  auto declared = [](const std::string &parameters) { return "kernel k" + parameters + ":\n  grid(1)\n"; };
  auto header = [](const std::string &lines) {
    return "kernel k(x: f32[N], out y: f32[N], s: f32, const B = 3):\n  " + lines + "\n";
  };
  return {
      {declared("(a: f32, $a: f32)"), "there is already a parameter 'a'"},
      {declared("(a: $float32[N])"), "'float32' is neither a type nor a type parameter; the types are bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, f8e4m3, f8e5m2, f4e2m1"},
      {declared("($const A: i32)"), "'const A: i32' is not allowed: a 'const' parameter is an i64, an f64 or a bool, and is never absent"},
      {declared("($out a: f32)"), "'a' is a scalar, and only a tensor can be 'out'; write 'f32[]' for a tensor of one element"},
      {declared("(a: f32? = $1)"), "'a' cannot have a default; only a 'const', or a scalar that is not optional, can"},
      {declared("[T: (f32, f4e2m1)](a: $T[N])"), "'a' could be f4e2m1, which exists in tiles only; pass pairs as u8, and use 'bitcast'"},
      {declared("[T: (f32,)](a: T[B, $T])"), "'T' is used as an extent, but it is a parameter that is not a 'const'; rename one of them"},
      {declared("(a: f32[$2 - 3])"), "'2 - 3' is -1, but a size is at least 0 and below 2^62"},
      {declared("(a: u8 = $256)"), "the constant 256 does not fit in u8"},
      {declared("(const A = $f32(1))"), "'f32(1)' is typed or runs on the device, but extents and defaults are made of constants and extent names"},
      {declared("(a: i64, const A = $a)"), "'a' has no value yet; extents and defaults see constants, and the extents that the tensors or the caller give"},

      {"const A = 1\n", "k.kiln has no kernel"},
      {"kernel a(): grid(1)\nkernel b(): grid(1)\n", "k.kiln has several kernels; name one of a, b"},
      {declared("(const BLOCK = 8)"), "'k' has no constant 'BLOK'; did you mean 'BLOCK'?", {{}, {{"BLOK", true}}, {}}},
      {declared("(const BLOCK = 8)"), "the constant 'BLOCK' is i64, but was given 1.5", {{}, {{"BLOCK", 1.5}}, {}}},
      {"const ON = True\n" + declared("()"), "the constant 'ON' is bool, but was given 2", {{}, {{"ON", int64_t{2}}}, {}}},
      {declared("[T: (bf16, f32)]()"), "'T' cannot be i8; it is one of bf16, f32", {{{"T", support::DType::I8}}, {}, {}}},

      {"kernel $k():\n  pass\n", "the kernel 'k' has no 'grid(...)', which must end its header"},
      {header("$for a in unroll(2): pass\n  grid(1)"), "'for' is before 'grid(...)', in the header, which cannot loop or return"},
      {header("grid(1)\n  $require N > 0, \"a\""), "'require' may stand only in a kernel's header, which ends with its one 'grid(...)'"},
      {header("grid(1)\n  $grid(2)"), "'grid' may stand only in a kernel's header, which ends with its one 'grid(...)'"},
      {header("if B > 1: $schedule(warps=2)\n  grid(1)"), "'schedule(warps=2)' cannot be under an 'if'; a value in it may be 'a if c else b'"},
      {header("if N > 1: $require s > 0, \"a\"\n  grid(1)"), "'require' cannot be under a run-time condition; write 'require not A or B'"},
      {header("$inplace(x, y); grid(1)"), "'inplace(x, y)' must name an 'out' or 'inout' tensor and then another tensor, as in 'inplace(y, x)'"},
      {header("$schedule(8); grid(1)"), "'schedule(8)' is not allowed: a header may have one 'schedule(FIELD=N, ...)', which names each field once"},
      {header("schedule(warps=2, $prefetch=1); grid(1)"), "a schedule has no field 'prefetch'; it has warps, unroll, stages, cluster, pack"},
      {header("schedule(unroll=2, pack=$3); grid(1)"), "'pack' is 3, but it must be a power of two up to 64"},
      {header("schedule(stages=$0); grid(1)"), "'stages' is 0, but it must be from 1 to 8"},
      {header("schedule(warps=$64); grid(1)"), "cannot run 64 warps; the count is 1, 2, 4, 8, 16 or 32"},
      {header("$grid(1, 2, 3, 4)"), "'grid(1, 2, 3, 4)' must have one, two or three sizes, with no names"},
      {header("grid($s)"), "'s' is a scalar f32, but this needs an integer"},
      {header("a = $program_id(0); grid(1)"), "'program_id(0)' may stand only after 'grid(...)', in a kernel's body"},
      {header("require $load(x[0]) > 0, \"a\"\n  grid(1)"), "'load(x[0])' may stand only after 'grid(...)', in a kernel's body"},
      {header("a = exp(s)\n  $grid(i64(a))"), "the host must compute this before the launch, but it depends on an inexact function, at k.kiln:2:7"},
      {header("require $B % 2 == 0, \"B must be even\"\n  grid(1)"), "B must be even: 'B % 2 == 0' is false for B = 3"},
  };
}
// clang-format on

} // namespace kiln::frontend::test
