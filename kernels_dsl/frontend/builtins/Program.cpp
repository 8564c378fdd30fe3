// What a program may ask about itself, and `print`.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln::frontend {
namespace {

using ir::BinaryKind;
using support::DType;

/// With the program's id and an element's position, this fills a `kiln.print`.
constexpr size_t kMaxPrinted = 24;

llvm::Expected<Value> pickAxis(const BuiltinCall &call, llvm::ArrayRef<mlir::Value> values) {
  KILN_TRY(call.context.needBody(call.text));
  int64_t axis = KILN_TRY(toInteger(call.context, call[0]));
  if (axis < 0 || axis >= std::ssize(values))
    return call.context.error(call[0].text, Diag::GridAxis, {axis});
  return values[axis];
}

llvm::Expected<Value> programId(const BuiltinCall &call) {
  return pickAxis(call, call.context.programIds);
}

llvm::Expected<Value> programCount(const BuiltinCall &call) {
  return pickAxis(call, call.context.programCounts);
}

llvm::Expected<Value> has(const BuiltinCall &call) {
  return !call[0].value.as<Absent>() && !call[0].value.isNone();
}

llvm::Expected<Value> length(const BuiltinCall &call) {
  if (const Values *tuple = call[0].value.asTuple())
    return Value::integer(std::ssize(*tuple));
  return wrongKind(call.context, call[0], "a tuple");
}

/// `for` takes these apart itself.
llvm::Expected<Value> sequence(const BuiltinCall &call) {
  return call.context.error(call.text, Diag::SequenceOutsideFor, {call.name});
}

/// Text with run-time values within it.
struct Line {
  void add(llvm::StringRef text) { texts.back() += text; }
  void add(mlir::Value value) {
    values.push_back(value);
    texts.emplace_back();
  }
  void addItem(const Value &value) {
    if (const ast::RecordDecl *record = value.record())
      addRecord(*record, *value.asTuple());
    else if (const Values *tuple = value.asTuple())
      addList("(", *tuple, ")");
    else if (value.typed())
      add(value.typed());
    else
      add(spell(value));
  }
  void addList(llvm::StringRef opening, llvm::ArrayRef<Value> items, llvm::StringRef closing) {
    add(opening);
    llvm::interleave(items, [&](const Value &item) { addItem(item); }, [&] { add(", "); });
    add(closing);
  }
  void addRecord(const ast::RecordDecl &record, llvm::ArrayRef<Value> items) {
    add(record.name.str() + "(");
    for (auto [index, field, item] : llvm::enumerate(record.fields, items)) {
      add((index > 0 ? ", " : "") + field.str() + "=");
      addItem(item);
    }
    add(")");
  }

  llvm::SmallVector<std::string> texts{""};
  llvm::SmallVector<mlir::Value> values;
};

/// Opens a loop over the elements of `shape`. Leaves each of `values` as its element there, and
/// returns the element's position.
Values enterElementLoop(ir::TileBuilder &builder, const Shape &shape,
                        llvm::MutableArrayRef<mlir::Value> values) {
  int64_t count = llvm::product_of(shape);
  for (mlir::Value &value : values)
    value = builder.reshape(value, ir::uniformScalarOf(value) ? Shape() : Shape{count});
  mlir::Value zero = builder.constant(DType::I64, 0), one = builder.constant(DType::I64, 1);
  auto loop = mlir::scf::ForOp::create(builder, zero, builder.constant(DType::I64, count), one);
  builder.setInsertionPointToStart(loop.getBody());

  mlir::Value index = builder.broadcast(loop.getInductionVar(), 1);
  for (mlir::Value &value : values)
    if (!shapeOf(value).empty())
      value = builder.reshape(
          ir::TakeOp::create(builder,
                             ir::withElement(index.getType(), ir::elementOf(value.getType())),
                             value, index, 0),
          {});

  Values position;
  for (int64_t size : shape) {
    count /= size;
    mlir::Value outer = builder.binary(BinaryKind::FloorDiv, loop.getInductionVar(), count);
    position.push_back(builder.binary(BinaryKind::Mod, outer, size));
  }
  return position;
}

/// Tiles broadcast together, and each element has a line of its own.
llvm::Expected<Value> print(const BuiltinCall &call) {
  Context &context = call.context;
  KILN_TRY(context.needBody(call.text));
  Line items;
  for (const Operand &operand : call.arguments) {
    if (operand.value.asGroup() && !operand.value.asTuple())
      return wrongKind(context, operand, "a value");
    items.add(" ");
    items.addItem(operand.value);
  }
  if (items.values.size() > kMaxPrinted)
    return context.error(call.text, Diag::TooManyPrinted, {items.values.size(), kMaxPrinted});
  Shape shape = KILN_TRY(broadcastTogether(context, call.text, items.values));

  ir::TileBuilder &builder = call.builder();
  mlir::OpBuilder::InsertionGuard guard(builder);
  Line line;
  line.addList("program (",
               Values(context.programIds.begin(), context.programIds.begin() + context.gridRank),
               ")");
  if (!shape.empty())
    line.addList(" [", enterElementLoop(builder, shape, items.values), "]");
  line.add(":" + items.texts.front());
  line.texts.append(items.texts.begin() + 1, items.texts.end());
  line.values.append(items.values);
  ir::PrintOp::create(builder,
                      builder.getStrArrayAttr(llvm::to_vector_of<llvm::StringRef>(line.texts)),
                      line.values);
  return None{call.name};
}

constexpr Builtin kBuiltins[] = {
    {"program_id", "axis", programId},
    {"num_programs", "axis", programCount},
    {"has", "parameter", has},
    {"len", "tuple", length},
    {"range", Builtin::kAnyNumber, sequence},
    {"unroll", Builtin::kAnyNumber, sequence},
    {"spread", Builtin::kAnyNumber, sequence},
    {"print", Builtin::kAnyNumber, print},
};

} // namespace

llvm::ArrayRef<Builtin> programBuiltins() { return kBuiltins; }

} // namespace kiln::frontend
