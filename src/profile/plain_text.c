// Names come from the user, and go to terminals, to lines of a file and to protocol buffers.
#include "profile/catalog.h"

// The bytes of the character at `at`, or 0 if it is a control character or is not UTF-8.
static int character_bytes(const unsigned char *at) {
  static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
  if (*at < 0x80) return *at >= ' ' && *at != 0x7f;
  if (*at < 0xc0 || *at >= 0xf8) return 0;
  int count = *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
  uint32_t point = *at & (0x7fU >> count);
  for (int i = 1; i < count; i++) {
    if ((at[i] & 0xc0) != 0x80) return 0;
    point = point << 6 | (at[i] & 0x3fU);
  }
  bool is_surrogate = point >= 0xd800 && point < 0xe000;
  return point >= least[count] && point <= 0x10ffff && !is_surrogate ? count : 0;
}

char *kiln_plain_text(kiln_arena_t *arena, const char *text) {
  char *copy = kiln_arena_format(arena, "%s", text);
  for (char *at = copy; *at;) {
    int count = character_bytes((const unsigned char *)at);
    if (!count) *at = '?';
    at += count ? count : 1;
  }
  return copy;
}
