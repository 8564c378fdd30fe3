#include "tests/frontend/Refusals.h"

namespace kiln::frontend::test {
namespace {

std::string withRecords(llvm::StringRef statements, const std::string &more = {}) {
  return inBody(statements, "record Span(low, high)\nrecord Pair(low, high)\n" + more);
}

} // namespace

// clang-format off
std::vector<Refusal> recordRefusals() {
  const std::string span = "a record Span(a scalar f32, a scalar f32)";
  const std::string pair = "a record Pair(a scalar f32, a scalar f32)";
  const std::string different = "; these are different records, so make both the same one";
  const std::string neverChanges = "cannot assign to 'r.low', as a member never changes; to change a field, make a new record";
  return {
      // Declarations.
      {"record $(a)", "expected the record's name, but found '('"},
      {"record R(a, $1)", "expected a field's name, but found '1'"},
      {"record R(a)$: pass", "expected the end of the line, but found ':'"},
      {"record R(a, b, $a)", "'R' already has a field 'a'"},
      {"record R(a$: f32)", "the field 'a' can have neither a type nor a default; it holds any value, and is always given"},
      {"record R(a, b$=1)", "the field 'b' can have neither a type nor a default; it holds any value, and is always given"},
      {"record R(a)\nrecord $R(b)", "'R' is already declared, on line 1"},
      {"record R(a)\nconst $R = 1", "'R' is already declared, on line 1"},
      {"def R(): pass\nrecord $R(a)", "'R' is already declared, on line 1"},
      {"import kiln.random\nrecord $random(a)", "'random' is already declared, on line 1"},
      {inBody("$record R(a)"), "'record' may stand only at the top level of a file"},

      // Making one.
      {withRecords("r = $Spna(s, s)"), "unknown name 'Spna'; did you mean 'Span'?"},
      {withRecords("r = $Span(s)"), "'Span(low, high)' is given no value for 'high'"},
      {withRecords("r = Span(s, s, $s)"), "found 3 arguments, but 'Span(low, high)' takes at most 2"},
      {withRecords("r = Span(s, $hihg=s)"), "'Span(low, high)' has no field 'hihg'; did you mean 'high'?"},
      {withRecords("r = Span(s, $low=s)"), "'low' is given twice"},
      {inBody("r = $R()", "record R(" + numbered("f#, ", 100) + ")"), "'R(" + numbered("f#, ", 16) + "...)' is given no value for 'f0'"},

      // Fields.
      {withRecords("a = Span(s, s).$lwo"), "'Span(low, high)' has no field 'lwo'; did you mean 'low'?"},
      {withRecords("a = Span(t, t).$shape"), "'Span(low, high)' has no field 'shape'"},
      {withRecords("a = $Span.low"), "'Span' is the record type 'Span', but this needs a module, a record, a tensor or a typed value"},
      {withRecords("r = Span(s, s)[:]; a = $r.low"), "'r' is a tuple (a scalar f32, a scalar f32), but this needs a module, a record, a tensor or a typed value"},
      {withRecords("r = Span(s, s) + (); a = $r.low"), "'r' is a tuple (a scalar f32, a scalar f32), but this needs a module, a record, a tensor or a typed value"},
      {withRecords("r = Span(s, s); $r.low = s"), neverChanges},
      {withRecords("r = Span(s, s); $r.low += s"), neverChanges},
      {withRecords("r = Span(s, s); a, $r.low = r"), neverChanges},
      {withRecords("$a, b, d = Span(s, s)"), "'a, b, d' takes a tuple of 3 items, but the value is " + span},

      // Two that meet.
      {withRecords("r = Pair(s, s)\nif c: r = Span(s, s)\na = $r"), "'r' is " + span + " on one path through the run-time branch on line 4, and " + pair + " on the other" + different},
      {withRecords("r = Span(s, s)\nwhile c: $r = Pair(r.low, s)"), "'r' is " + span + " before the run-time loop on line 4, but " + pair + " after an iteration" + different},
      {withRecords("r = $Span(s, s) if c else Pair(s, s)"), "this is " + span + " or " + pair + " by a run-time condition, but must have one type"},
      {withRecords("r = $Span(s, s) if c else (s,)"), "this is " + span + " or a tuple (a scalar f32) by a run-time condition, but must have one type"},
      {withRecords("r = $f(c, s)", "def f(c, s):\n if c: return Pair(s, s)\n return Span(s, s)"), "'f' returns " + span + " or " + pair + " by a run-time condition, but must return one type"},
      {withRecords("r = reduce($f, Span(t, t))", "def f(a, b): return Pair(a.low, b.high)"), "'f' returns " + pair + ", but must return what it takes, " + span},

      // The error names the field whose type changed.
      {withRecords("r = Span(0, 0.0)\nfor j in range(n): $r = Span(j, r.high + t)"), "'r.high' is the constant 0.0 before the run-time loop on line 4, but a tile f32[8] after an iteration; write full([8], 0.0, f32)"},
      {withRecords("r = Span(x, Pair(0, s))\nif c: r = Span(x, Pair(n, s))\na = $r"), "'r.high.low' is a scalar i32 on one path through the run-time branch on line 4, and the constant 0 on the other; write i32(0)"},
  };
}
// clang-format on

} // namespace kiln::frontend::test
