# The SHA-256 of a text in base64, by which a Content-Security-Policy allows an inline style or script.
function(opx_policy_hash result text)
  string(SHA256 hex "${text}")
  set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  set(base64 "")
  foreach(start RANGE 0 63 3)
    string(SUBSTRING ${hex}00 ${start} 3 twelve_bits)
    foreach(part "/ 64" "% 64")
      math(EXPR index "0x${twelve_bits} ${part}")
      string(SUBSTRING ${digits} ${index} 1 digit)
      string(APPEND base64 ${digit})
    endforeach()
  endforeach()
  string(SUBSTRING ${base64} 0 43 base64)
  set(${result} "sha256-${base64}=" PARENT_SCOPE)
endfunction()

# Compiles the HTML report's style and script into the library.
function(opx_embed_page target)
  foreach(kind css js)
    set(file ${PROJECT_SOURCE_DIR}/profiler/views/html/page.${kind})
    file(READ ${file} ${kind})
    opx_policy_hash(${kind}_hash "${${kind}}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  set(embedded ${PROJECT_BINARY_DIR}/generated/page_parts.cpp)
  file(CONFIGURE OUTPUT ${embedded} @ONLY CONTENT [[
#include "profiler/views/html/page_parts.hpp"
namespace opx::profiler::views {
const PagePart page_style{R"part(@css@)part", "@css_hash@"};
const PagePart page_script{R"part(@js@)part", "@js_hash@"};
}
]])
  target_sources(${target} PRIVATE ${embedded})
endfunction()
