// A kernel, its header and its debugging aids.

include "Enums.td"
include "Types.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Messages and failures, which no access to memory can observe.
def Kiln_Console : Resource<"::kiln::ir::Console">;
defvar Kiln_Reports = MemoryEffects<[MemWrite<Kiln_Console>]>;

def Kiln_KernelOp : Kiln_Op<"kernel", [
    IsolatedFromAbove, NoTerminator, SingleBlock,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "A program that runs once for each point of a grid";
  let description = [{
    The block's arguments are what a launch passes, each described as in Arguments.h. One may be
    known to be a multiple of a power of two. `checked` asks for the tests of `--check`.

    Lowering fills in the rest.

    | Attribute | Meaning |
    |---|---|
    | `warps` | Those of one team; see SpreadOps.td |
    | `registers` | The most that a thread may have |
    | `pack` | How many programs of the source each one now does |
    | `persistent_blocks` | The most that a launch has, where each loops over the programs of the source |
    | `teams`, `slots`, `cluster` | A program's teams in a block, a block's programs, and a program's blocks. Absent is 1, and 0 leaves the choice to each launch. |
    | `shared_bytes`, `program_bytes`, `kept_bytes` | The size of each space of shared memory. The first marks the per-thread form. |

    ```mlir
    kiln.kernel @scale(%x: i64 address "x" multiple_of 16, %x_stride: i64 stride "x" 0,
                       %by: f32 scalar "by", %N: i64 extent "N") attributes {warps = 4 : i32} {
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, DenseI32ArrayAttr:$argument_roles,
                       StrArrayAttr:$argument_names, DenseI32ArrayAttr:$argument_axes,
                       DenseI64ArrayAttr:$argument_multiples, OptionalAttr<I32Attr>:$warps,
                       OptionalAttr<I32Attr>:$registers, OptionalAttr<I32Attr>:$pack,
                       OptionalAttr<I32Attr>:$teams, OptionalAttr<I32Attr>:$slots,
                       OptionalAttr<I32Attr>:$cluster, OptionalAttr<I32Attr>:$shared_bytes,
                       OptionalAttr<I32Attr>:$program_bytes, OptionalAttr<I32Attr>:$kept_bytes,
                       OptionalAttr<I32Attr>:$persistent_blocks, UnitAttr:$checked);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "::llvm::StringRef":$name, "::llvm::ArrayRef<Argument>":$arguments)>
  ];
  let extraClassDeclaration = [{
    Argument describeArgument(unsigned index);
    std::vector<Argument> describeArguments();
    /// Records that an argument is a multiple of a power of two.
    void assumeMultiple(unsigned index, int64_t multiple);
    /// Removes an argument that has no uses.
    void eraseArgument(unsigned index);
    /// The bits in the number of a warp, once the warps are chosen.
    unsigned getWarpBits() { return ::llvm::Log2_32(*getWarps()); }
    // Of the per-thread form.
    LaunchShape getLaunchShape();
    /// Those that it uses, in the order in which a launch passes them.
    ::llvm::SmallVector<TensorMapAttr> getTensorMaps();
  }];
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Kiln_ViewOp : Kiln_Op<"view", [Pure, SameVariadicOperandSize, HasParent<"KernelOp">]> {
  let summary = "A tensor parameter";
  let description = [{
    Element `[i, j]` lies `i * strides[0] + j * strides[1]` elements after `address`. A view that
    is written shares memory with no other, except those that `inplace` names: each of those is
    either the very same view or apart from it. Both views of such a pair name each other.

    A `flat` view takes two axes of its parameter as one.
  }];
  let arguments = (ins StrAttr:$name, Kiln_Access:$access, I64:$address, Variadic<I64>:$shape,
                       Variadic<I64>:$strides, OptionalAttr<StrArrayAttr>:$inplace, UnitAttr:$flat);
  let results = (outs Kiln_ViewType:$result);
  let assemblyFormat = [{
    $access $name $address `shape` `[` $shape `]` `strides` `[` $strides `]`
    (`inplace` $inplace^)? attr-dict `:` qualified(type($result))
  }];
  let extraClassDeclaration = [{
    /// Whether nothing writes this memory during the launch.
    bool isInvariant() { return getAccess() == Access::In && !getInplace(); }
  }];
  let hasVerifier = 1;
}

def Kiln_RequireOp : Kiln_Op<"require", [Kiln_Reports, HasParent<"KernelOp">]> {
  let summary = "A condition that the host has checked before the launch";
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

def Kiln_GridOp : Kiln_Op<"grid", [Pure, HasParent<"KernelOp">]> {
  let summary = "Takes the grid's sizes, and gives this program's place in it";
  let description = [{
    Each size is at least 1, and their product is below 2^31. An unused axis has size 1.
  }];
  let arguments = (ins I64:$size_x, I64:$size_y, I64:$size_z);
  let results = (outs I64:$x, I64:$y, I64:$z);
  let assemblyFormat = "operands attr-dict";
}

def Kiln_AssertOp : Kiln_Op<"assert", [Kiln_Reports]> {
  let summary = "Fails a checked run where the condition is false";
  let description = [{
    If there is a `value`, it has the condition's shape, and the element at which the condition
    fails is reported after the message. Lowering drops this from a kernel that is not `checked`.
  }];
  let arguments = (ins Kiln_Value:$condition, StrAttr:$message, Optional<Kiln_Value>:$value);
  let assemblyFormat = [{
    $condition `:` type($condition) `,` $message (`,` $value^ `:` type($value))? attr-dict
  }];
  let hasVerifier = 1;
}

def Kiln_PrintOp : Kiln_Op<"print", [Kiln_Reports]> {
  let summary = "Prints one line";
  let description = [{
    Prints `texts[0]`, `values[0]`, `texts[1]` and so on, then a newline. There are at most 32
    values, and one more text. In the tile form a program prints the line once; in the per-thread
    form, every thread that gets here does.
  }];
  let arguments = (ins StrArrayAttr:$texts, Variadic<Kiln_Scalar>:$values);
  let assemblyFormat = "$texts (`,` $values^ `:` type($values))? attr-dict";
  let hasVerifier = 1;
}
