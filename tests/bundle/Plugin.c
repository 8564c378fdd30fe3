/* A library in C that has a bundle inside it. */
#include "accept.kilnb.h"

#include <kiln/kiln_c.h>

KILN_API kiln_status open_accept(kiln_module **module) {
  return kiln_module_from_bundle(accept_data, accept_size, module);
}
