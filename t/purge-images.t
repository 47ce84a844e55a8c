# cold_purge in image locations: a source, and all that was made of it.
use Coldgate;
run_suite();

__DATA__

=== the source and every variant, in every location
--- zone: slots=8
--- config
proxy_cache c; limit_cold zone=cold;
location /img/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; }
location /thumb/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_options w=12; }
location ~ ^/size/(?<size>\d+)/(?<name>.+) { proxy_pass http://$TEST_NGINX_ORIGIN/$name; image_transform on; image_options w=$size; }
location /whole/ { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
location = /purge { cold_purge token=secret; }
--- scenario
my ($wide, $tall) = map { png(@$_, sub { 1, 2, 3, 255 }) } [48, 24], [48, 96];
my @urls = qw(/img/a.png?w=12 /img/a.png?w=12&fmt=webp /img/a.png?w=12&v=2 /thumb/a.png /size/12/a.png
    /img/a.png.bak?w=12 /img/sub/a.png?w=12 /img/sub/b%20c.png?w=12 /whole/b%20c.png?w=12);
my $cold = sub { join '', map { get($_)->header('X-Cache') eq 'HIT' ? '.' : 'x' } @urls };
release(body => $wide);
$cold->();
is join(' ', @{ purge('source=/img/a.png') }{qw(purged sources)}), '7 2';
release(body => $tall);
is join(' ', map { shape(get($_)) =~ s/.*x//r } @urls), '24 24 24 24 24 6 6 6 6';
is scalar(fetches('/a.png')), 2;

my %reach = ('source=/img/a.png?w=640&q=oops' => 'xxxxx....', 'source=http://localhost:1/thumb/a.png' => 'xxxxx....',
    'source=/size/99/a.png' => 'xxxxx....', 'source=/img/a.png?v=3' => 'xx.xx....', 'source=http://other.test/img/a.png' => '.........',
    'source=/img/sub/b%20c.png' => '.......x.', 'source=' . uri_escape('/whole/b c.png') => '........x',
    'prefix=/img/sub/' => '......xx.', 'prefix=/size/1/sub/' => '......xx.', 'prefix=/who' => '........x');
for my $query (sort keys %reach) {
    my ($before, $sources) = (scalar fetches(), purge($query)->{sources});
    is $cold->(), $reach{$query}, $query;
    ok fetches() - $before == $sources && !$sources == ($reach{$query} !~ /x/), 'with its sources';
}

=== files, remote sources and each dialect
--- zone: slots=8
--- config
proxy_cache c; limit_cold zone=cold; image_allow_host 127.0.0.1 private;
location /files/ { alias $TEST_NGINX_FILES/; image_transform files; }
location ~ ^/crop/(?<size>\d+)/(?<name>.+) { alias $TEST_NGINX_FILES/$name; image_transform files; image_options w=$size&h=$size; }
location /far/ { proxy_pass $image_source; image_transform on; }
location /keen/ { proxy_pass http://$TEST_NGINX_ORIGIN/k/; image_transform on; image_dialect keenpix; }
location = /_next/image { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; image_dialect next; }
location /proxy/ { alias $TEST_NGINX_FILES/; image_transform files; image_dialect imgproxy; image_signing_key k 736563726574:68656c6c6f; }
location = /purge { cold_purge token=secret; }
--- scenario
my $picture = png(48, 24, sub { 1, 2, 3, 255 });
put($_, $picture) for 'd/f.png', 'g.png';
release(body => $picture);
my $far = "http://$ENV{TEST_NGINX_ORIGIN}/r";
my $signed = sub { '/proxy/' . signature('secret', "hello$_[0]") . $_[0] };
my @urls = ('/files/d/f.png?w=9', '/crop/9/d/f.png', $signed->('/w:9/plain/local:///d/f.png'), '/files/g.png?w=9',
    "/far/$far/a.png?w=9", "/keen/$far/a.png?w=9", '/_next/image?w=16&q=75&url=' . uri_escape("$far/a.png"), "/far/$far/b.png?w=9",
    '/keen/n.png?w=9', '/_next/image?url=%2Fn.png&w=16&q=75');
my $cold = sub { join '', map { my $got = get($_); $got->status ne 200 ? '!' : $got->header('X-Cache') eq 'HIT' ? '.' : 'x' } @urls };
is $cold->(), 'x' x 10;
for (['source=/files/d/f.png', 'xxx.......', 0], ['prefix=/files/d/', 'xxx.......', 0], ['source=/d/f.png', 'xxx.......', 0],
    ['source=/proxy/unsigned/plain/local:///g.png', '...x......', 0], ["source=$urls[2]", 'xxx.......', 0],
    ["source=$far/a.png", '....xxx...', 3], ["source=/far/$far/a.png?w=1", '....xxx...', 3], ["prefix=$far/", '....xxxx..', 4],
    ['source=' . uri_escape($urls[6]), '....xxx...', 3], ['prefix=/far/', '....x..x..', 2],
    ['source=/n.png', '........xx', 2], ['source=/_next/image?url=/n.png', '........xx', 2]) {
    my ($query, $reach, $sources) = @$_;
    my $before = fetches();
    purge($query);
    is $cold->() . ' ' . (fetches() - $before), "$reach $sources", $query;
}

=== a source whose place depends on more than the URL
--- http_config
map $host $bucket { default none; shop.test shop; }
--- config
location /img/ { proxy_pass http://$TEST_NGINX_ORIGIN/$bucket$uri; proxy_cache c; limit_cold zone=cold; image_transform on; }
location = /purge { cold_purge token=secret; }
--- scenario
release(body => png(48, 24, sub { 1, 2, 3, 255 }));
for my $query ('source=/img/a.png', 'prefix=/img/') {
    get("/img/a.png?w=$_", Host => 'shop.test') for 8, 9;
    is join(' ', @{ purge($query) }{qw(purged sources)}), '3 1', $query;
}

=== a prefix reaches what lies behind a rewrite, a regular expression or a dialect
--- zone: slots=8
--- config
proxy_cache c; limit_cold zone=cold;
location /rw/ { rewrite ^/rw/(\d+)/(.*)$ /pics/$2?w=$1 break; proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
location ~ ^/t/(?<w>\d+)/(?<n>.+)$ { proxy_pass http://$TEST_NGINX_ORIGIN/many/$n; image_transform on; image_options w=$w; }
location ~ ^/resize/(?<w>\d+|-)x(?<h>\d+|-)/(?<n>.+)$ { alias $TEST_NGINX_FILES/$n; image_transform files; image_options w=$w&h=$h; }
location / { proxy_pass http://$TEST_NGINX_ORIGIN/base/; image_transform on; image_dialect imgproxy; }
location = /purge { cold_purge token=secret; }
--- scenario
my $picture = png(48, 24, sub { 1, 2, 3, 255 });
put('f.png', $picture);
release(body => $picture);
my @urls = qw(/rw/9/a.png /t/9/a.png /resize/9x9/f.png /insecure/w:9/plain/local:///d/a.png /insecure/w:9/plain/local:///e/a.png);
my $cold = sub { join '', map { my $got = get($_); $got->status ne 200 ? '!' : $got->header('X-Cache') eq 'HIT' ? '.' : 'x' } @urls };
is $cold->(), 'xxxxx';
for (qw(/rw/=x....=1 /t/=.x...=1 /resize/=..x..=0 /insecure/=...xx=2 /insecure/w:9/=...xx=2 /insecure/w:9/plain/local:///d/=...x.=1
    /e/=....x=1 /other/=.....=0)) {
    my ($prefix, $reach, $sources) = split /=/;
    my $before = fetches();
    purge("prefix=$prefix");
    is $cold->() . ' ' . (fetches() - $before), "$reach $sources", $prefix;
}

=== results lead to any number of sources
--- http_config
map $uri $file { ~^/t/(\d+)/a\.png$ $1.png; default none; }
--- config
location /t/ { proxy_pass http://$TEST_NGINX_ORIGIN/$file; proxy_cache c; limit_cold zone=cold; image_transform on; }
location = /purge { cold_purge token=secret; }
--- scenario
release(body => png(4, 4, sub { 1, 2, 3, 255 }));
get("/t/$_/a.png?w=2") for 1 .. 1100;
is purge('prefix=/t/')->{sources}, 1100;

=== a source in flight, and a source that was missing
--- config
location /img/ { proxy_pass http://$TEST_NGINX_ORIGIN/; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; image_transform on; }
location = /purge { cold_purge token=secret; }
--- scenario
my ($wide, $tall) = map { png(@$_, sub { 1, 2, 3, 255 }) } [48, 24], [48, 96];
for my $upto (undef, 20) {
    my $path = '/img/' . ($upto // 0) . '.png';
    hold();
    my $early = park("$path?w=12");
    my $old = await_held(1);
    $old->answer(body => $wide, upto => $upto), pause(0.1) if $upto;
    purge("source=$path");
    origin(sub { $_->answer(body => $tall) });
    my @late = map { ask("$path?w=$_") } 12, 12, 24;
    pause(0.2);
    $upto ? $old->finish : $old->answer(body => $wide);
    is join(', ', map { shape($_) } $early, @late, get("$path?w=12"), get("$path?w=6")),
        'png 12x6, png 12x24, png 12x24, png 24x48, png 12x24, png 6x12';
    is scalar(fetches($path =~ s{/img}{}r)), 2;
}

release(status => 404);
is get('/img/new.png?w=12')->status, 404;
release(body => $wide);
purge('source=/img/new.png');
is get('/img/new.png?w=12')->status, 200;

=== soft: the old picture is served for no time at all while one fetch renews every variant
--- zone: slots=8
--- config
location /img/ { proxy_pass http://$TEST_NGINX_ORIGIN/; proxy_cache c; limit_cold zone=cold; image_transform on; }
location = /purge { cold_purge token=secret; }
--- scenario
my ($wide, $tall) = map { png(@$_, sub { 1, 2, 3, 255 }) } [48, 24], [48, 96];
my $all = sub { join ', ', map { shape(get("/img/a.png?w=$_")) } 6, 12, 24 };
release(body => $wide);
$all->();
is join(' ', @{ purge('source=/img/a.png&soft=1') }{qw(purged sources)}), '4 1';
hold();
is $all->(), 'png 6x3, png 12x6, png 24x12';
is get('/img/a.png?w=6')->header('Cache-Control'), 'max-age=0';
await_held(1)->answer(body => $tall);
await_active(0);
is $all->() . ' ' . fetches(), 'png 6x12, png 12x24, png 24x48 2';
like get('/img/a.png?w=6')->header('Cache-Control'), qr/max-age=[56]\d\d/;

purge('source=/img/a.png&soft=1&over=60');
release(body => $wide);
cmp_ok get('/img/a.png?w=6')->header('Cache-Control') =~ s/\D//gr, '<=', 60;
is shape(get('/img/a.png?w=30')), 'png 30x15', 'a new variant is not made of the old source';
