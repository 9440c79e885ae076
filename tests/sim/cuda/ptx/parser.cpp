#include "parser.hpp"

#include <cctype>
#include <charconv>

#include "instruction_set.hpp"

namespace sim::ptx {
namespace {

constexpr Word kMaxRegistersPerDeclaration = 65536;

Word parse_digits(const Tokens& tokens, std::string_view digits, int base) {
  Word value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc{} || end != digits.end()) tokens.reject(in_quotes(digits) + " is not an integer");
  return value;
}

Word parse_integer(Tokens& tokens) {
  const bool negative = tokens.take_if("-");
  const std::string_view text = tokens.take();
  const bool hexadecimal = text.starts_with("0x");
  const int base = hexadecimal ? 16 : text.starts_with('0') ? 8 : 10;
  const Word value = parse_digits(tokens, text.substr(hexadecimal ? 2 : 0), base);
  return negative ? -value : value;
}

Word parse_real(Tokens& tokens, std::size_t bytes) {
  const std::string_view text = tokens.take();
  const std::string prefix = bytes == 4 ? "0f" : "0d";
  if (!text.starts_with(prefix) || text.size() != 2 + 2 * bytes) {
    tokens.reject("expected a constant as " + prefix + " and its bits in hexadecimal, found " +
                  in_quotes(text));
  }
  return parse_digits(tokens, text.substr(2), 16);
}

bool is_name(std::string_view token) {
  return !token.empty() && (std::isalpha(static_cast<unsigned char>(token[0])) != 0 || token[0] == '_' ||
                            token[0] == '$' || token[0] == '%');
}

std::string_view parse_name(Tokens& tokens) {
  const std::string_view name = tokens.take();
  if (!is_name(name)) tokens.reject("expected a name, found " + in_quotes(name));
  return name;
}

class KernelParser {
 public:
  explicit KernelParser(Tokens& tokens) : tokens_(tokens) {
    for (const std::string name : kSpecialRegisters) {
      for (const char* axis : {".x", ".y", ".z"}) declare(name + axis, {Type::integer, 4}, Role::special);
    }
    declare("%globaltimer", {Type::integer, 8}, Role::special);
  }

  // From the parameter list to the closing brace.
  Kernel parse() {
    parse_parameters();
    tokens_.expect("{");
    while (!tokens_.take_if("}")) parse_statement();
    kernel_.instructions.push_back({.action = Action::finish});
    for (const Jump& jump : jumps_) {
      const auto label = labels_.find(jump.label);
      if (label == labels_.end()) throw Rejection{jump.line, "there is no label " + in_quotes(jump.label)};
      kernel_.instructions[jump.instruction].target = label->second;
    }
    return std::move(kernel_);
  }

 private:
  enum class Role { special, parameter, variable };

  struct Symbol {
    Slot slot;
    Type type;
    Role role;
  };

  struct Jump {
    std::size_t instruction;
    std::string_view label;
    int line;
  };

  Slot add_slot(Word value) {
    kernel_.initial_slots.push_back(value);
    return static_cast<Slot>(kernel_.initial_slots.size() - 1);
  }

  void declare(const std::string& name, Type type, Role role) {
    if (!symbols_.emplace(name, Symbol{add_slot(0), type, role}).second)
      tokens_.reject(in_quotes(name) + " is declared twice");
  }

  Type parse_type() {
    const std::string_view name = tokens_.take();
    const std::optional<Type> type = find_type(name);
    if (!type) tokens_.reject("the type " + in_quotes(name) + " is not simulated");
    return *type;
  }

  void parse_parameters() {
    tokens_.expect("(");
    if (tokens_.take_if(")")) return;
    do {
      tokens_.expect(".param");
      const Type type = parse_type();
      if (type.of == Type::predicate) tokens_.reject("a parameter cannot be a predicate");
      declare(std::string(parse_name(tokens_)), type, Role::parameter);
      kernel_.parameter_bytes.push_back(type.bytes);
    } while (tokens_.take_if(","));
    tokens_.expect(")");
  }

  void parse_registers() {
    const Type type = parse_type();
    do {
      const std::string name(parse_name(tokens_));
      if (!tokens_.take_if("<")) {
        declare(name, type, Role::variable);
        continue;
      }
      const Word count = parse_integer(tokens_);
      if (count > kMaxRegistersPerDeclaration) tokens_.reject("too many registers");
      for (Word i = 0; i < count; ++i) declare(name + std::to_string(i), type, Role::variable);
      tokens_.expect(">");
    } while (tokens_.take_if(","));
    tokens_.expect(";");
  }

  void parse_statement() {
    if (tokens_.take_if(".reg")) return parse_registers();
    Instruction instruction;
    if (tokens_.take_if("@")) {
      instruction.guarded = true;
      instruction.runs_if = !tokens_.take_if("!");
      instruction.guard = parse_symbol(kPredicate, Role::variable);
    }
    const std::string_view word = tokens_.take();
    if (!instruction.guarded && is_name(word) && tokens_.take_if(":")) {
      if (!labels_.emplace(word, kernel_.instructions.size()).second)
        tokens_.reject(in_quotes(word) + " is declared twice");
      return;
    }
    const Operation* operation = find_operation(word);
    if (operation == nullptr) tokens_.reject(in_quotes(word) + " is not an instruction that is simulated");
    parse_operands(*operation, instruction);
    tokens_.expect(";");
    kernel_.instructions.push_back(instruction);
  }

  void parse_operands(const Operation& operation, Instruction& instruction) {
    const std::vector<Type>& types = operation.operands;
    instruction.action = operation.action;
    instruction.function = operation.function;
    if (!types.empty())
      instruction.bytes = operation.memory_bytes != 0 ? operation.memory_bytes : types[0].bytes;
    switch (operation.action) {
      case Action::compute:
      case Action::read_clock:
        instruction.result = parse_symbol(types[0], Role::variable);
        for (std::size_t i = 1; i < types.size(); ++i) {
          tokens_.expect(",");
          instruction.sources[i - 1] = parse_value(types[i]);
        }
        if (instruction.sources[0] == kClock) instruction.action = Action::read_clock;
        break;
      case Action::load_parameter:
        instruction.result = parse_symbol(types[0], Role::variable);
        tokens_.expect(",");
        tokens_.expect("[");
        instruction.sources[0] = parse_symbol(types[0], Role::parameter);
        tokens_.expect("]");
        break;
      case Action::load:
      case Action::load_volatile:
        instruction.result = parse_symbol(types[0], Role::variable);
        tokens_.expect(",");
        parse_address(instruction);
        break;
      case Action::store:
      case Action::store_volatile:
        parse_address(instruction);
        tokens_.expect(",");
        instruction.sources[1] = parse_value(types[0]);
        break;
      case Action::branch:
        jumps_.push_back({kernel_.instructions.size(), parse_name(tokens_), tokens_.line()});
        break;
      case Action::finish: break;
    }
  }

  // [register] or [register+offset]
  void parse_address(Instruction& instruction) {
    tokens_.expect("[");
    instruction.sources[0] = parse_symbol(kAddress, Role::variable);
    if (tokens_.take_if("+")) instruction.offset = static_cast<std::int64_t>(parse_integer(tokens_));
    tokens_.expect("]");
  }

  Slot parse_value(Type type) {
    if (is_name(tokens_.peek()) || type.of == Type::predicate) {
      const auto symbol = symbols_.find(tokens_.peek());
      const bool special = symbol != symbols_.end() && symbol->second.role == Role::special;
      return parse_symbol(type, special ? Role::special : Role::variable);
    }
    return add_slot(type.of == Type::real ? parse_real(tokens_, type.bytes) : parse_integer(tokens_));
  }

  Slot parse_symbol(Type type, Role role) {
    const std::string_view name = parse_name(tokens_);
    const auto symbol = symbols_.find(name);
    if (symbol == symbols_.end() || symbol->second.role != role) {
      tokens_.reject(in_quotes(name) + " is not a declared " +
                     (role == Role::parameter ? "parameter" : "register"));
    }
    if (!type.accepts(symbol->second.type)) tokens_.reject(in_quotes(name) + " has the wrong type");
    return symbol->second.slot;
  }

  Tokens& tokens_;
  Kernel kernel_;
  std::map<std::string, Symbol, std::less<>> symbols_;
  std::map<std::string_view, std::size_t> labels_;
  std::vector<Jump> jumps_;
};

// What follows ".global": an array of bytes, as nvcc declares one.
void parse_variable(Tokens& tokens, Program& program) {
  if (tokens.take_if(".align")) parse_integer(tokens);
  tokens.expect(".b8");
  const std::string_view name = parse_name(tokens);
  tokens.expect("[");
  if (!program.variable_bytes.emplace(name, parse_integer(tokens)).second)
    tokens.reject(in_quotes(name) + " is declared twice");
  tokens.expect("]");
  tokens.expect(";");
}

}  // namespace

Program parse(std::string_view text) {
  Tokens tokens(text);
  if (!tokens.take_if(".version")) tokens.reject("a module must be PTX text that starts with .version");
  tokens.take();
  tokens.expect(".target");
  parse_name(tokens);
  tokens.expect(".address_size");
  tokens.expect("64");

  Program program;
  while (!tokens.peek().empty()) {
    tokens.take_if(".visible");
    if (tokens.take_if(".global")) {
      parse_variable(tokens, program);
      continue;
    }
    tokens.expect(".entry");
    const std::string_view name = parse_name(tokens);
    if (program.kernels.contains(name)) tokens.reject(in_quotes(name) + " is declared twice");
    program.kernels.emplace(name, KernelParser(tokens).parse());
  }
  return program;
}

}  // namespace sim::ptx
