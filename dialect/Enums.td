#ifndef KILN_ENUMS_TD
#define KILN_ENUMS_TD

include "mlir/IR/EnumAttr.td"

// An enumeration whose cases are written as keywords: [["Spelling in C++", "keyword"], ...].
class Kiln_Enum<string name, list<list<string>> cases>
    : I32EnumAttr<name, name, !foreach(i, !range(cases),
                                       I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::kiln::ir";
}

def Kiln_UnaryKind : Kiln_Enum<"UnaryKind", [
  // Integers and floats.
  ["Neg", "neg"], ["Abs", "abs"],
  // Integers; `not` takes `i1` too.
  ["Not", "not"], ["Popcount", "popcount"], ["Clz", "clz"],
  // Floats.
  ["Floor", "floor"], ["Ceil", "ceil"], ["Trunc", "trunc"], ["RoundEven", "round_even"],
  ["RoundAway", "round_away"], ["Sqrt", "sqrt"],
  // `f32`.
  ["Rsqrt", "rsqrt"], ["Exp", "exp"], ["Exp2", "exp2"], ["Expm1", "expm1"], ["Log", "log"],
  ["Log2", "log2"], ["Log1p", "log1p"], ["Tanh", "tanh"], ["Sigmoid", "sigmoid"], ["Erf", "erf"],
  ["Sin", "sin"], ["Cos", "cos"], ["ApproxExp2", "approx_exp2"], ["ApproxLog2", "approx_log2"],
  ["ApproxTanh", "approx_tanh"]]>;

def Kiln_BinaryKind : Kiln_Enum<"BinaryKind", [
  // Integers and floats; `min` and `max` take `i1` too.
  ["Add", "add"], ["Sub", "sub"], ["Mul", "mul"], ["Min", "min"], ["Max", "max"],
  // Integers; `and`, `or` and `xor` take `i1` too.
  ["And", "and"], ["Or", "or"], ["Xor", "xor"], ["FloorDiv", "floor_div"], ["Mod", "mod"],
  ["Shl", "shl"], ["Shr", "shr"], ["MulHi", "mul_hi"],
  // Floats; `approx_div` takes `f32` alone.
  ["Div", "div"], ["CopySign", "copysign"], ["ApproxDiv", "approx_div"]]>;

def Kiln_Predicate : Kiln_Enum<"Predicate", [
  ["Eq", "eq"], ["Ne", "ne"], ["Lt", "lt"], ["Le", "le"], ["Gt", "gt"], ["Ge", "ge"]]>;

def Kiln_AtomicKind : Kiln_Enum<"AtomicKind", [["Add", "add"], ["Min", "min"], ["Max", "max"]]>;

def Kiln_Access : Kiln_Enum<"Access", [["In", "in"], ["Out", "out"], ["InOut", "inout"]]>;

// How often a tile is not full: for the last of many, or, where one covers an axis, perhaps always.
def Kiln_Tail : Kiln_Enum<"Tail", [["Rare", "rare"], ["Common", "common"]]>;

def Kiln_Coordinate : Kiln_Enum<"Coordinate", [
  // A thread's place in its block, which has a slot for each program, and the block's sizes.
  ["Thread", "thread"], ["Slot", "slot"], ["Threads", "threads"], ["Slots", "slots"],
  // A block's place in the launch and in its cluster; the cluster's size; the block's shared memory.
  ["BlockX", "block_x"], ["BlockY", "block_y"], ["BlockZ", "block_z"], ["Rank", "rank"],
  ["Ranks", "ranks"], ["SharedBytes", "shared_bytes"]]>;

// The threads that a barrier holds. `launch` holds a cluster's, but orders no accesses.
def Kiln_Scope : Kiln_Enum<"Scope", [
  ["Warp", "warp"], ["Block", "block"], ["Cluster", "cluster"], ["Launch", "launch"]]>;

// Who has a copy of a buffer: each team; each block of a program; each team for each round.
def Kiln_Space : Kiln_Enum<"Space", [["Team", "team"], ["Program", "program"], ["Kept", "kept"]]>;

// The instruction that does a product's arithmetic: of a thread, a warp, or a group of four warps.
def Kiln_Multiplier : Kiln_Enum<"Multiplier", [["Fma", "fma"], ["Mma", "mma"], ["Wgmma", "wgmma"]]>;

def Kiln_ShuffleKind : Kiln_Enum<"ShuffleKind", [["Xor", "xor"], ["Index", "index"]]>;

def Kiln_Effect : Kiln_Enum<"Effect", [
  ["Load", "load"], ["Store", "store"], ["AtomicAdd", "atomic_add"], ["AtomicMin", "atomic_min"],
  ["AtomicMax", "atomic_max"]]>;

#endif
