/* What the module needs from nginx and nginx-sys does not give it. build.rs runs bindgen on this. */

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#if (nginx_version < 1022000)
#error coldgate needs nginx 1.22 or later
#endif

#if !(NGX_HTTP_CACHE && NGX_HAVE_EPOLL && NGX_PCRE)
#error coldgate needs an nginx for Linux, built with the HTTP cache and PCRE
#endif

/* Macros that expand to enumerators, which bindgen does not follow. */
static const ngx_int_t  COLDGATE_READ_EVENT = NGX_READ_EVENT;
static const ngx_uint_t COLDGATE_CLEAR_EVENT = NGX_CLEAR_EVENT;

/*
 * How the proxy module's private request context begins. It is the only place that holds the evaluated
 * proxy_pass. The module checks key_start against the upstream's schema before it trusts the rest.
 */
typedef struct {
    ngx_http_status_t   status;
    ngx_http_chunked_t  chunked;
    ngx_str_t           key_start;
    ngx_str_t           schema;
    ngx_str_t           host_header;
    ngx_str_t           port;
    ngx_str_t           uri;
} coldgate_proxy_ctx_t;
