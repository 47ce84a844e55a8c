# What "nginx -t" accepts, warns of and refuses.
use strict;
use warnings;

use Coldgate::Setup;
use Test::More;

my $base = 'proxy_cache_path cache keys_zone=c:1m; limit_cold_zone zone=z:1m;';
my $proxy = 'proxy_pass http://127.0.0.1:1;';
my $whole = 'proxy_cache c; limit_cold zone=z;';
my $port = Coldgate::Setup::free_port();

sub location { "$base server { listen 127.0.0.1:$port; location / { $_[0] } }" }

sub refused {
    my ($http, $message, $events) = @_;
    my ($passed, $said) = Coldgate::Setup::check_config($http, $events);
    ok !$passed && $said =~ /\[emerg\].*\Q$message/, $message or diag $said;
}

sub says {
    my ($http, $expected) = @_;
    my ($passed, $said) = Coldgate::Setup::check_config($http);
    ok $passed && $said =~ $expected, $http or diag $said;
}

refused "limit_cold_zone $_->[0];", $_->[1] for
    ['slots=4', 'no "zone=NAME:SIZE" parameter in "limit_cold_zone" directive in'],
    ['zone=z', 'invalid value "zone=z"'],
    ['zone=:1m', 'invalid value "zone=:1m"'],
    ['zone=z:big', 'invalid value "zone=z:big"'],
    ['zone=z:4k', 'zone "z" is too small'],
    ['zone=z:1m slots=0', 'invalid value "slots=0"'],
    ['zone=z:1m queue=-1', 'invalid value "queue=-1"'],
    ['zone=z:1m wait=soon', 'invalid value "wait=soon"'],
    ['zone=z:1m slot=4', 'invalid parameter "slot=4"'],
    ['zone=z:1m slots=4 slots=5', 'duplicate parameter "slots=5"'],
    ['zone=z:1m; limit_cold_zone zone=z:2m', 'duplicate zone "z"'];
refused 'proxy_cache_path cache keys_zone=z:1m; limit_cold_zone zone=z:1m;', 'the name "z" is taken';
refused 'image_memory lots;', 'invalid value "lots" in "image_memory"';
refused 'image_threads 0;', 'invalid value "0" in "image_threads"';

refused location("$proxy $_->[0];"), $_->[1] for
    ['limit_cold zone=other', 'unknown limit_cold_zone "other" in'],
    ['limit_cold tenant=$host', 'no "zone=NAME" parameter'],
    ['limit_cold zone=z priority=lwo', 'invalid value "priority=lwo"'],
    ['limit_cold zone=z off', 'invalid parameter "off"'],
    ['limit_cold zone=z; limit_cold off', 'duplicate setting in "limit_cold"'],
    ['limit_cold_status 200', 'invalid value "200"'],
    ['limit_cold_dry_run yes', 'invalid value "yes"'],
    ['limit_cold_log_level loud', 'invalid value "loud"'],
    ['limit_cold_retry_after 0', 'invalid value "0"'],
    ['cold_grace long', 'invalid value "long"'],
    ['cold_ttl_jitter 0.1', 'invalid value "0.1"'],
    ['cold_ttl_jitter 100%', 'invalid value "100%"'],
    ['cold_early_refresh soon', 'invalid value "soon"'],
    ['cold_retry base=1s', 'no "tries=N" parameter'],
    ['cold_retry tries=3 jitter=equal', 'invalid value "jitter=equal"'],
    ['cold_retry tries=3 budget=-1%', 'invalid value "budget=-1%"'],
    ['cold_breaker failures=5', 'no "cooldown=TIME" parameter'],
    ['cold_breaker failures=0 cooldown=1s', 'invalid value "failures=0"'],
    ['cold_retry tries=3', '"cold_retry" does nothing without "limit_cold"'],
    ['image_transform maybe', 'invalid value "maybe"'],
    ['image_formats avif heic', 'invalid value "heic"'],
    ['image_formats webp webp', 'duplicate format "webp"'],
    ['image_quality 80', 'invalid value "80"'],
    ['image_quality webp=101', 'invalid value "webp=101"'],
    ['image_quality png=50', 'invalid value "png=50"'],
    ['image_max_pixels lots', 'invalid value "lots"'],
    ['image_dialect imgix', 'invalid value "imgix"'],
    ['image_options w=$arg_x&fit=squash', 'squash'],
    ['image_options wdth=9', '"wdth" is not an image option'],
    ['image_widths 320 wide', 'invalid value "wide"'],
    ['image_params w colour', 'unknown image option "colour"'],
    ['image_signing_key secret', 'invalid number of arguments'],
    ['image_signing_key 1 file:missing', 'cannot read'],
    ['image_dialect imgproxy; image_signing_key 1 nothex', 'in "image_signing_key" directive in'],
    ['image_allow_host private', 'invalid value "private"'],
    ['image_allow_host "exa mple/x"', 'in "image_allow_host" directive in'],
    ['image_watermark check.conf', 'cannot use "check.conf"'],
    ['image_watermark check.conf opacity=1', 'invalid value "opacity=1"'],
    ['image_transform files', 'is "files" where there is a "proxy_pass"'],
    ['image_transform on; slice 1m', 'cannot work with "slice"'],
    ['image_transform on; proxy_store on', 'cannot work with "proxy_store"'];
refused location($_->[0]), $_->[1] for
    ['cold_purge;', 'invalid number of arguments in "cold_purge"'],
    ['cold_purge token=;', 'the token is empty'],
    ['cold_purge token=$http_token;', 'the token cannot be a variable'],
    ['cold_purge token=file:missing;', 'cannot read'],
    ['cold_status on;', 'invalid number of arguments in "cold_status"'],
    ['cold_status; cold_metrics;', 'another content handler is in the same location'],
    ["cold_health; $proxy", 'another content handler is in the same location'];
my (undef, $said) = Coldgate::Setup::check_config(location('cold_purge hunter2;'));
ok $said =~ /no "token=SECRET"/ && $said !~ /hunter2/, 'a token is not quoted';
refused location("$proxy $_->[0]"), $_->[1] for
    ['image_store cache:6379;', 'must start with redis://'],
    ['image_store redis://127.0.0.1 ttl=3s;', 'invalid parameter "ttl"'],
    ['image_store redis://127.0.0.1 timeout=soon;', 'invalid value "timeout=soon"'],
    ['image_store redis://127.0.0.1 credentials=missing;', 'cannot read the file that "credentials" names'],
    ['image_store s3://127.0.0.1:9000/pictures;', 'with the server in "endpoint"'],
    ['image_store s3://pictures endpoint=127.0.0.1:9000;', 'its endpoint must be an http or https URL'],
    ['image_lease redis://127.0.0.1 ttl=1ms;', 'invalid value "ttl=1ms"'],
    ['image_lease s3://pictures;', 'a lease needs Valkey'],
    ['image_lease redis://127.0.0.1; image_transform on; proxy_cache c;', 'need "proxy_cache" and "limit_cold"'];
for ('redis://:hunter2/@127.0.0.1', 'redis://127.0.0.1 hunter2', 'redis://127.0.0.1 password=hunter2', 'redis://127.0.0.1 credentials=hunter2',
    's3://id:hunter2@pictures', 's3://pictures endpoint=http://id:hunter2@127.0.0.1')
{
    my ($passed, $said) = Coldgate::Setup::check_config("image_store $_;");
    ok !$passed && $said !~ /hunter2/, 'a password is not quoted' or diag $said;
}
refused 'slice 1m; ' . location('image_transform files;'), 'cannot work with "slice"';
refused location('image_transform on;'), 'is "on" where there is no "proxy_pass"';
refused location('image_transform on; fastcgi_pass 127.0.0.1:1;'), 'is "on" where there is no "proxy_pass"';
refused location("image_transform files; location /inner { $proxy }"), 'is "files" where there is a "proxy_pass"';
refused location('limit_cold zone=z;'), '"limit_cold" has nothing to guard';

says location("$proxy image_transform on; limit_cold zone=z;"), qr/\A.*\[warn\].*without "proxy_cache".*\n\z/;
says location('image_transform files; proxy_cache c;'), qr/\A.*\[warn\].*without "limit_cold".*\n\z/;
says location("$proxy $whole image_transform on; image_allow_host a.example;"), qr/\A.*\[warn\].*needs a "resolver".*\n\z/;
says location($_), qr/\A\z/ for
    "$proxy $whole image_transform on; image_formats WebP, avif; image_quality jpg=85 avif=50; image_max_pixels 50m;",
    "$whole image_transform files; image_formats off; location /status { stub_status; }",
    "limit_cold zone=z; location /inner { $proxy }";
says "server { listen 127.0.0.1:$port; limit_cold zone=late; location / { $proxy } } limit_cold_zone zone=late:1m;", qr/\A\z/;

done_testing;
