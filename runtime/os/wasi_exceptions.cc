// `throw` and `catch` for WASI toolchains whose C++ library was built without exceptions, as
// Debian's is. The WebAssembly engine unwinds the stack by itself. What is missing are the
// functions of the Itanium C++ ABI that keep the exception object and choose its handler.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <typeinfo>
#include <utility>

namespace {

// The virtual functions that libc++abi gives each type_info.
struct TypeInfo : std::type_info {
  virtual void unused_first() const = 0;
  virtual void unused_second() const = 0;
  // If so, it moves `object` to the part that the handler gets.
  virtual bool can_catch(const std::type_info* thrown, void*& object) const = 0;
};

// Lies just before the thrown object.
struct alignas(std::max_align_t) Header {
  const std::type_info* type;
  void* (*destroy)(void*);  // In WebAssembly's C++ ABI a destructor returns `this`.
  void* caught_part;
  Header* enclosing;  // The exception whose handler was running when this one was caught.
  int handlers;       // That have begun and not ended.
  bool is_in_flight;
};

Header* innermost_caught = nullptr;

[[noreturn]] void unwind(Header* header) {
  header->is_in_flight = true;
  header->caught_part = header + 1;
  __builtin_wasm_throw(0, header);
  std::abort();
}

int32_t read_leb128(const uint8_t*& at, bool is_signed = false) {
  uint32_t value = 0;
  unsigned bits = 0;
  do {
    value |= (*at & 0x7FU) << bits;
    bits += 7;
  } while ((*at++ & 0x80U) != 0);
  const unsigned spare = is_signed && bits < 32 ? 32 - bits : 0;
  return static_cast<int32_t>(value << spare) >> spare;
}

// The number of the first `catch` of a landing pad that takes the exception, or 0. `at` is the
// function's exception table (LSDA): a header, each pad's first action, the chains of actions, and
// the handlers' types in reverse order.
int32_t choose_handler(const uint8_t* at, int32_t pad, Header& header) {
  constexpr uint8_t kOmitted = 0xFF;
  at += 2;
  if (at[-1] == kOmitted) return 0;
  const int32_t to_end_of_types = read_leb128(at);
  const auto* types = reinterpret_cast<const TypeInfo* const*>(at + to_end_of_types);
  ++at;
  const int32_t pad_bytes = read_leb128(at);
  const uint8_t* actions = at + pad_bytes;
  int32_t first_action = 0;
  for (int32_t each = 0; each <= pad; ++each) {
    read_leb128(at);
    first_action = read_leb128(at);
  }
  if (first_action == 0) return 0;
  for (at = actions + first_action - 1;;) {
    if (const int32_t number = read_leb128(at, true); number > 0) {
      void* part = &header + 1;
      if (types[-number] == nullptr || types[-number]->can_catch(header.type, part)) {
        header.caught_part = part;
        return number;
      }
    }
    const uint8_t* link = at;
    const int32_t to_next = read_leb128(at, true);
    if (to_next == 0) return 0;
    at = link + to_next;
  }
}

}  // namespace

extern "C" {

// A landing pad fills in the first two, and reads the third.
struct LandingPad {
  int32_t number;
  const uint8_t* table;
  int32_t handler;
} __wasm_lpad_context;

int _Unwind_CallPersonality(Header* header) {
  LandingPad& pad = __wasm_lpad_context;
  pad.handler = choose_handler(pad.table, pad.number, *header);
  return 0;
}

void* __cxa_allocate_exception(size_t bytes) noexcept {
  auto* header = static_cast<Header*>(std::calloc(1, sizeof(Header) + bytes));
  if (header == nullptr) std::abort();
  return header + 1;
}

void __cxa_free_exception(void* object) noexcept { std::free(static_cast<Header*>(object) - 1); }

void __cxa_throw(void* object, std::type_info* type, void* (*destroy)(void*)) {
  Header* header = static_cast<Header*>(object) - 1;
  header->type = type;
  header->destroy = destroy;
  unwind(header);
}

void __cxa_rethrow() { unwind(innermost_caught); }

void* __cxa_get_exception_ptr(Header* header) noexcept { return header->caught_part; }

void* __cxa_begin_catch(Header* header) noexcept {
  header->is_in_flight = false;
  if (header->handlers++ == 0) header->enclosing = std::exchange(innermost_caught, header);
  return header->caught_part;
}

void __cxa_end_catch() {
  Header* header = innermost_caught;
  if (--header->handlers > 0) return;
  innermost_caught = header->enclosing;
  if (header->is_in_flight) return;
  if (header->destroy != nullptr) header->destroy(header + 1);
  std::free(header);
}

}  // extern "C"
