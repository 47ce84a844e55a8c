# cold_ttl_jitter and cold_early_refresh.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== lifetimes are spread and never lengthened, after a 304 too
--- config
proxy_cache c;
proxy_cache_revalidate on;
limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_valid 1000s; }
location /wide/ { proxy_pass http://$TEST_NGINX_ORIGIN; cold_ttl_jitter 50%; }
location /off/ { proxy_pass http://$TEST_NGINX_ORIGIN; cold_ttl_jitter off; }
location /image/ { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
--- scenario
expired("/revalidated/$_", ETag => '"1"') for 1 .. 40;
origin(sub {
    $_->answer('Cache-Control' => $_->path =~ /configured/ ? undef : 'max-age=1000', $_->header('If-None-Match') ? (status => 304, body => '') : (body => sample('chart.gif')));
});
my %least = (said => 900, configured => 900, revalidated => 900, wide => 500, off => 1000, image => 900);
for my $kind (sort keys %least) {
    get("/$kind/$_?w=8" =~ s/revalidated.*\K\?.*//r) for 1 .. 40;
    await_active(0);
    # nginx's file header has the expiry and, four fields on, the date.
    my @lifetimes = map { my ($expiry, $date) = unpack 'x8 q x24 q', $_; $expiry - $date } grep { m{KEY: (?!source).*/$kind/} } map { join '', lines($_) } cache_files();
    my $spread = (1000 - $least{$kind}) / 2;
    ok @lifetimes == 40 && min(@lifetimes) >= $least{$kind} - 1 && max(@lifetimes) <= 1000 && max(@lifetimes) - min(@lifetimes) >= $spread, $kind
        or diag "@lifetimes";
}

=== a hot key is renewed before it expires, and a cool one is left alone
--- zone: slots=16
--- config
proxy_cache c;
proxy_cache_revalidate on;
proxy_cache_valid any 1m;
limit_cold zone=cold;
cold_early_refresh on;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /aio { proxy_pass http://$TEST_NGINX_ORIGIN; aio threads; }
location /image { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
--- scenario
origin(sub {
    my @said = ('Cache-Control' => 'max-age=2', $_->path =~ /tagged|image/ ? (ETag => '"1"') : ());
    $_->answer(@said, $_->header('If-None-Match') ? (status => 304, body => '') : $_->path eq '/image' ? (body => sample('chart.gif')) : ());
});
my @hot = ('/plain', '/tagged', '/aio', '/image?w=8', '/image?w=16');
get($_) for @hot, '/cool';
await_active(0);
my ($until, @clients) = time + 7;
push(@clients, map { get($_) } @hot), pause(0.05) while time < $until;
is join(' ', uniq map { $_->outcome . ' ' . $_->header('X-Cache') } @clients), '200 WARM HIT';
ok fetches($_) >= 3 && fetches($_) <= 5, "$_: " . fetches($_) for qw(/plain /tagged /aio /image);
is scalar(grep { !$_->header('If-None-Match') } fetches('/tagged'), fetches('/image')), 2;
is fetches('/cool') . ' ' . get('/plain')->body =~ s/ v[3-9]/ renewed/r, '1 /plain renewed';

=== a slow key is renewed sooner, and a failed refresh leaves the copy alone
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_valid any 1m; limit_cold zone=cold;
    cold_early_refresh on; cold_ttl_jitter off;
}
--- scenario
hold();
my $slow = park('/slow');
pause(2);
release('Cache-Control' => 'max-age=6');
$slow->done;
get('/quick');
origin(sub { $_->{version} % 2 ? $_->break_off : $_->answer(status => 503) });
my @clients;
until_true('three refreshes', sub { push @clients, map { get($_) } qw(/slow /quick); fetches('/slow') > 3 });
is join(', ', uniq(map { $_->body } @clients), scalar fetches('/quick')), '/slow v1, /quick v1, 1';
