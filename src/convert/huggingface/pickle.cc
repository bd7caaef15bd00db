#include "convert/huggingface/pickle.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/error.h"

namespace nmt::hf {
namespace {

constexpr size_t kMostValues = 1'000'000;
constexpr size_t kMostDimensions = 8;
constexpr size_t kLongestName = 1000;

constexpr std::string_view kOrderedDict = "collections OrderedDict";
constexpr std::string_view kRebuildTensor = "torch._utils _rebuild_tensor_v2";
constexpr std::string_view kRebuildParameter = "torch._utils _rebuild_parameter";
const std::map<std::string, std::string, std::less<>> kStorageTypes = {
    {"torch DoubleStorage", "F64"},    {"torch FloatStorage", "F32"}, {"torch HalfStorage", "F16"},
    {"torch BFloat16Storage", "BF16"}, {"torch LongStorage", "I64"},  {"torch IntStorage", "I32"},
    {"torch ByteStorage", "U8"},       {"torch BoolStorage", "BOOL"}};

// Values refer to each other by number, so cycles and deep nesting do no harm.
struct PickleValue {
  enum class Kind : uint8_t { kOther, kNumber, kText, kName, kSequence, kDictionary, kStorage, kTensor };
  Kind kind = Kind::kOther;
  int64_t number = 0;
  std::string text;
  std::vector<size_t>
      items;  // A dictionary's keys and values take turns. A tensor's are the arguments that rebuild it.
};

class Unpickler {
 public:
  using Kind = PickleValue::Kind;

  Unpickler(std::string_view& bytes, const Path& file) : bytes_(bytes), file_(file) {
    for (char opcode = take(1)[0]; opcode != '.'; opcode = take(1)[0]) run(static_cast<uint8_t>(opcode));
    result_ = pop();
  }

  const PickleValue& result(Kind kind) const { return at(result_, kind); }
  bool is(size_t value, Kind kind) const { return values_[value].kind == kind; }

  const PickleValue& at(size_t value, Kind kind) const {
    if (!is(value, kind)) refuse("it is not a dictionary of tensors");
    return values_[value];
  }

  const std::string& text(size_t value) const {
    if (at(value, Kind::kText).text.size() > kLongestName) refuse("a name is too long");
    return values_[value].text;
  }

  PickledTensor tensor(size_t value) const {
    const auto& arguments = at(value, Kind::kTensor).items;
    if (arguments.size() < 4 || at(arguments[0], Kind::kStorage).items.size() < 5) refuse("a tensor is incomplete");
    const auto& storage = values_[arguments[0]].items;
    const auto type = kStorageTypes.find(at(storage[1], Kind::kName).text);
    if (type == kStorageTypes.end() || (storage.size() > 5 && !is(storage[5], Kind::kOther)))
      refuse("a storage is of no known kind");
    return {type->second,        text(storage[2]),     count(storage[4]),
            count(arguments[1]), counts(arguments[2]), counts(arguments[3])};
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    throw UserError("'{}' can't be read: {}. Download it again, or save the model as safetensors.", file_.string(),
                    reason);
  }

 private:
  int64_t count(size_t value) const {
    if (at(value, Kind::kNumber).number < 0) refuse("a size is negative");
    return values_[value].number;
  }

  std::vector<int64_t> counts(size_t value) const {
    if (at(value, Kind::kSequence).items.size() > kMostDimensions) refuse("a tensor has too many dimensions");
    std::vector<int64_t> all;
    for (const size_t item : values_[value].items) all.push_back(count(item));
    return all;
  }

  std::string_view take(uint64_t size) {
    if (size > bytes_.size())
      refuse(fmt::format("its pickle is cut short, or over the limit of {} MiB", kMostPickleBytes >> 20U));
    return std::exchange(bytes_, bytes_.substr(size)).substr(0, size);
  }

  uint64_t take_number(size_t size) {
    uint64_t number = 0;
    std::ranges::copy(take(size), reinterpret_cast<char*>(&number));
    return number;
  }

  std::string take_line() {
    std::string line(take(bytes_.find('\n')));
    take(1);
    return line;
  }

  void push(size_t value) {
    if (stack_.size() == kMostValues) refuse("its pickle holds too many values");
    stack_.push_back(value);
  }

  void push(PickleValue value) {
    if (values_.size() == kMostValues) refuse("its pickle holds too many values");
    values_.push_back(std::move(value));
    push(values_.size() - 1);
  }

  void push_number(uint64_t number) { push({Kind::kNumber, static_cast<int64_t>(number)}); }
  void push_text(size_t size_of_length) {
    push({.kind = Kind::kText, .text = std::string(take(take_number(size_of_length)))});
  }

  void push_name(const std::string& module, const std::string& member) {
    const std::string name = module + " " + member;
    if (name != kOrderedDict && name != kRebuildTensor && name != kRebuildParameter && !kStorageTypes.contains(name))
      refuse(fmt::format("it asks for Python's {}.{}, and nmt-train reads only tensors", module.substr(0, 60),
                         member.substr(0, 60)));
    push({.kind = Kind::kName, .text = name});
  }

  std::vector<size_t> pop_last(size_t count) {
    if (count > stack_.size()) refuse("its pickle is damaged");
    std::vector<size_t> items(stack_.end() - static_cast<int64_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  size_t pop() { return pop_last(1).front(); }

  size_t top() {
    push(pop());
    return stack_.back();
  }

  std::vector<size_t> pop_to_mark() {
    if (marks_.empty()) refuse("its pickle is damaged");
    const size_t mark = marks_.back();
    marks_.pop_back();
    return pop_last(stack_.size() - mark);
  }

  void extend(Kind kind, const std::vector<size_t>& items) {
    const size_t target = top();
    at(target, kind);
    values_[target].items.insert(values_[target].items.end(), items.begin(), items.end());
  }

  // Takes a tuple's items, which only a few can be.
  std::vector<size_t> pop_arguments() {
    const auto& items = at(pop(), Kind::kSequence).items;
    if (items.size() > kMostDimensions) refuse("its pickle is damaged");
    return items;
  }

  void call() {
    std::vector<size_t> arguments = pop_arguments();
    const std::string name = at(pop(), Kind::kName).text;
    if (name == kRebuildTensor) return push({.kind = Kind::kTensor, .items = std::move(arguments)});
    if (name == kRebuildParameter && !arguments.empty()) return push(arguments.front());
    if (name != kOrderedDict || !arguments.empty()) refuse("it is not a dictionary of tensors");
    push({Kind::kDictionary});
  }

  void remember(uint64_t key) {
    if (memo_.size() == kMostValues) refuse("its pickle holds too many values");
    memo_[key] = top();
  }

  void recall(uint64_t key) {
    if (!memo_.contains(key)) refuse("its pickle is damaged");
    push(memo_[key]);
  }

  // A longer one is the container's magic number.
  void push_long() {
    const size_t size = take_number(1);
    if (size > sizeof(uint64_t)) {
      take(size);
      return push({Kind::kOther});
    }
    const uint64_t number = take_number(size);
    push_number(size > 0 && number >> (8 * size - 1) != 0 ? UINT64_MAX : number);
  }

  // The comments give pickletools' names.
  void run(uint8_t opcode) {
    switch (opcode) {  // clang-format off
      case 0x80: take(1); return;                                           // PROTO
      case 0x95: take(8); return;                                           // FRAME
      case '(': return marks_.push_back(stack_.size());                     // MARK
      case 'N': case 0x88: case 0x89: return push({Kind::kOther});          // NONE, NEWTRUE, NEWFALSE
      case 'G': take(8); return push({Kind::kOther});                       // BINFLOAT
      case 'K': return push_number(take_number(1));                         // BININT1
      case 'M': return push_number(take_number(2));                         // BININT2
      case 'J': return push_number(static_cast<int32_t>(take_number(4)));   // BININT
      case 0x8a: return push_long();                                        // LONG1
      case 'U': case 0x8c: return push_text(1);                             // SHORT_BINSTRING, SHORT_BINUNICODE
      case 'T': case 'X': return push_text(4);                              // BINSTRING, BINUNICODE
      case ')': case ']': return push({Kind::kSequence});                   // EMPTY_TUPLE, EMPTY_LIST
      case '}': return push({Kind::kDictionary});                           // EMPTY_DICT
      case 't': return push({.kind = Kind::kSequence, .items = pop_to_mark()});  // TUPLE
      case 0x85: case 0x86: case 0x87:                                      // TUPLE1 to TUPLE3
        return push({.kind = Kind::kSequence, .items = pop_last(opcode - 0x84)});
      case 'a': return extend(Kind::kSequence, pop_last(1));                // APPEND
      case 'e': return extend(Kind::kSequence, pop_to_mark());              // APPENDS
      case 's': return extend(Kind::kDictionary, pop_last(2));              // SETITEM
      case 'u': return extend(Kind::kDictionary, pop_to_mark());            // SETITEMS
      case 'q': return remember(take_number(1));                            // BINPUT
      case 'r': return remember(take_number(4));                            // LONG_BINPUT
      case 0x94: return remember(memo_.size());                             // MEMOIZE
      case 'h': return recall(take_number(1));                              // BINGET
      case 'j': return recall(take_number(4));                              // LONG_BINGET
      case 'Q': return push({.kind = Kind::kStorage, .items = pop_arguments()});  // BINPERSID
      case 'R': return call();                                              // REDUCE
      case 'b': pop(); return;                                              // BUILD, which attaches metadata
      case 'c': {                                                           // GLOBAL
        const std::string module = take_line();
        return push_name(module, take_line());
      }
      case 0x93: {                                                          // STACK_GLOBAL
        const std::vector<size_t> parts = pop_last(2);
        return push_name(text(parts[0]), text(parts[1]));
      }
      default: refuse(fmt::format("its pickle has the opcode {:#04x}, which no state dictionary needs", opcode));
    }  // clang-format on
  }

  std::string_view& bytes_;
  const Path& file_;
  std::vector<PickleValue> values_;
  std::vector<size_t> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, size_t> memo_;  // A file could choose keys that share a hash table's bucket.
  size_t result_ = 0;
};

}  // namespace

std::map<std::string, PickledTensor> take_state_dictionary(std::string_view& bytes, const Path& file) {
  const Unpickler pickle(bytes, file);
  const std::vector<size_t>& items = pickle.result(Unpickler::Kind::kDictionary).items;
  std::map<std::string, PickledTensor> tensors;
  for (size_t i = 0; i + 1 < items.size(); i += 2) tensors[pickle.text(items[i])] = pickle.tensor(items[i + 1]);
  return tensors;
}

std::vector<std::string> take_list_of_texts(std::string_view& bytes, const Path& file) {
  const Unpickler pickle(bytes, file);
  const std::vector<size_t>& items = pickle.result(Unpickler::Kind::kSequence).items;
  if (items.size() > kMostValues / 10) pickle.refuse("it has too many storages");
  std::vector<std::string> texts(items.size());
  std::ranges::transform(items, texts.begin(), [&](size_t item) { return pickle.text(item); });
  return texts;
}

void skip_pickle(std::string_view& bytes, const Path& file) { const Unpickler pickle(bytes, file); }

}  // namespace nmt::hf
