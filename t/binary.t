# The module shares nothing with other modules in the process but nginx and the C library.
use strict;
use warnings;

use Coldgate::Setup;
use Test::More;

my $module = $Coldgate::Setup::MODULE;
is join(' ', sort map { (split)[-1] } `nm -D --defined-only "$module"`),
    'ngx_http_coldgate_module ngx_module_names ngx_module_order ngx_modules', 'no codec or Rust symbol is exported';
my @needed = map { /NEEDED.*\[(.+?)\.so/ } `readelf -d "$module"`;
is join(' ', grep { !/^(libm|libgcc_s|libpthread|libdl|librt|ld-linux.*)$/ } @needed), 'libc', 'the codecs are linked in';

done_testing;
