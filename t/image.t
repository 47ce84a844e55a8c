# Image locations: results, negotiation and the cache key.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== each format in gives each format out, upright and without metadata
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
origin(sub { $_->answer(body => sample(substr $_->path, 1), 'Content-Type' => 'binary/octet-stream') });
my %heights = ('landscape.jpg' => 80, 'portrait.jpg' => 180, 'badge.png' => 120, 'pattern.webp' => 90, 'chart.gif' => 75);
for my $name (sort keys %heights) {
    is shape(get("/$name?w=120&fmt=$_")), "$_ 120x$heights{$name}", "$name as $_" for qw(jpeg png webp avif);
}
like sample('portrait.jpg'), qr/Exif/;
my $plain = get('/portrait.jpg');
is shape($plain), 'jpeg 1200x1800';
ok $plain->body !~ /Exif/;
is shape(get('/landscape.jpg?w=50&h=40&dpr=1.5&fit=contain&position=top&background=ff0000&q=50')), 'jpeg 75x60';
is shape(get('/chart.gif?w=1200&enlarge=1')), 'png 1200x750';

=== a result is stored once, and has the headers that caches need
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; image_transform on; }
--- scenario
release(body => sample('landscape.jpg'), ETag => '"source"', 'Set-Cookie' => 'a=b', Vary => 'Cookie', 'X-Secret' => 1);
my ($miss, $hit) = map { get('/a.jpg?w=90') } 1, 2;
is $miss->outcome . ', ' . $hit->outcome, '200 PASSED, 200 WARM';
for my $client ($miss, $hit) {
    is $client->header('Content-Length'), length $miss->body;
    is $client->header('X-Content-Type-Options'), 'nosniff';
    is $client->header('Vary'), 'Accept';
    like $client->header('ETag'), qr/^"[0-9a-f]{32}"$/;
    is join('', map { $client->header($_) } qw(Set-Cookie X-Secret X-Accel-Expires X-Source-Digest)), '';
}
is get('/a.jpg?w=90&fmt=jpeg')->header('Vary'), '';
is get('/a.jpg?w=90&fmt=jpeg')->header('ETag'), $miss->header('ETag'), 'the same bytes have the same tag';
isnt get('/a.jpg?w=91')->header('ETag'), $miss->header('ETag');
my $unchanged = get('/a.jpg?w=90', 'If-None-Match' => $miss->header('ETag'));
is $unchanged->status . ' ' . $unchanged->header('Vary'), '304 Accept';

=== HEAD and Range apply to the result, and share its one transform
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; image_transform on; }
--- scenario
my @kinds = ([method => 'HEAD'], [Range => 'bytes=10-19'], []);
for my $first (0 .. 2) {
    hold();
    my @clients;
    $clients[$_] = park("/$first.jpg?w=90", @{ $kinds[$_] }) for $first, grep { $_ != $first } 0 .. 2;
    release(body => sample('landscape.jpg'));
    my ($head, $range, $whole) = @clients;
    is shape($whole), 'jpeg 90x60';
    is join(' ', map { $head->header($_) } qw(Content-Type Content-Length)), 'image/jpeg ' . length $whole->body;
    is $head->{received}, '';
    ok $range->status == 206 && $range->body eq substr $whole->body, 10, 10;
    is join(' ', map { $_->{method} . $_->header('Range') } fetches("/$first.jpg")), 'GET';
}
get('/later.jpg?w=90', method => 'HEAD');
await_active(0);
is get('/later.jpg?w=90')->outcome, '200 WARM';

=== five spellings of Accept make three entries, in turn or at once
--- zone: slots=4
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; image_transform on; }
--- scenario
release(body => sample('landscape.jpg'));
my @accepts = ('*/*', 'image/avif,image/webp,image/apng,*/*;q=0.8', 'image/webp,image/avif,image/jxl',
    'IMAGE/AVIF; q=0.9, image/webp', 'image/webp,image/avif;q=0');
for my $send (\&get, \&ask) {
    my $path = '/' . rand;
    my @clients = map { $send->("$path?w=60", Accept => $_) } @accepts;
    is join(' ', map { shape($_) =~ /(\w+)/ } @clients), 'jpeg avif avif avif webp';
    is tally(status => grep { $_->header('Vary') eq 'Accept' } @clients), '200 x5';
    is scalar(fetches($path)), 1;
}
await_active(0);
is scalar(cache_entries('image')), 6;

=== equivalent URLs share an entry, and nothing else does
--- config
proxy_cache c;
limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; }
location /constant/ { proxy_pass http://$TEST_NGINX_ORIGIN/$http_shop$uri; proxy_cache_key constant; image_transform on; }
location /uri/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key $request_uri$args$http_plan; image_transform on; }
--- scenario
release(body => sample('chart.gif'));
my $gate = sub { get(@_)->gate };
for my $path ('/a.gif', '/constant/a.gif', '/uri/a.gif') {
    is $gate->("$path?w=80&v=1"), 'PASSED';
    is $gate->("$path?$_"), 'WARM', "$path?$_" for 'v=1&w=80', 'w=40&dpr=2&v=1&fit=cover&fmt=auto', 'w=%380&amp;v=1';
    is $gate->(@$_), 'PASSED', "@$_" for ["$path?w=81&v=1"], ["$path?w=80&v=2"], ["${path}x?w=80&v=1"],
        ["$path?w=80&v=1", Host => 'other'], ["$path?w=80&v=1", Accept => 'image/webp'];
}
is $gate->('/%61.gif?w=80&v=1'), 'WARM';
is $gate->('/constant/a.gif?w=80&v=1', Shop => 'other'), 'PASSED', 'proxy_cache_key cannot remove the source';
is $gate->('/uri/a.gif?w=80&v=1', Plan => 'gold'), 'PASSED', 'but it can add a part';
ok scalar(access_log('^/uri/a.gif\?w=80&v=1 200')), 'the log has the whole URL';

my $long = '/a.gif?w=80&v=' . '%20' x 2000;
is $gate->($long) . ' ' . $gate->($long), 'PASSED WARM';

=== settings that change the picture change the key
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on;
    image_formats webp avif; image_quality webp=90;
}
--- scenario
release(body => sample('landscape.jpg'));
my @request = ('/a.jpg?w=300', Accept => 'image/avif,image/webp');
my $fine = get(@request);
is shape($fine), 'webp 300x200';
reload(sub { s/webp=90/webp=20/ });
cmp_ok length get(@request)->body, '<', length($fine->body) / 2;
reload(sub { s/webp avif;/off;/ });
is shape(get(@request)), 'jpeg 300x200';

=== a transform holds its slot, and a refusal speaks of images
--- zone: slots=1 queue=0
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
hold();
my $busy = park('/a.jpg?w=30');
is get('/b.jpg?w=30')->body, 'Image transform capacity is temporarily full.';
is get('/b.jpg?w=no')->status, 400, 'a bad request needs no slot';
release(body => sample('landscape.jpg'));
is shape($busy), 'jpeg 30x20';

=== followers wait for the whole fill, and get it whenever the first client leaves
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on;
    proxy_cache_lock on; proxy_cache_lock_timeout 1ms; proxy_cache_lock_age 1ms;
}
--- scenario
my $source = sample('landscape.jpg');
for my $ask (\&ask, \&ask_http2) {
    for my $moment ('before the header', 'in the body', 0, 0.02, 0.06) {
        my $path = '/' . rand;
        hold();
        my $leader = $ask->("$path?w=1500");
        my $fetch = await_held(1);
        my @followers = crowd(10, "$path?w=1500");
        await_active(11);
        $leader->leave, pause(0.03) if $moment =~ /header/;
        $fetch->answer(body => $source, upto => 5000);
        pause(0.03), $leader->leave, pause(0.03) if $moment =~ /body/;
        $fetch->finish;
        pause($moment), $leader->leave if $moment =~ /^\d/;
        is scalar(grep { shape($_) eq 'jpeg 1500x1000' } @followers, get("$path?w=1500")), 11, "leaving: $moment";
        is scalar(fetches($path)), 1;
    }
}
is capacity(''), '2+4';

=== it works with no cache and no gate, and as a subrequest
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; proxy_buffering off; }
location /cached/ { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; proxy_cache c; proxy_cache_lock on; }
location /page { ssi on; ssi_types *; return 200 '[<!--# include virtual="/a.jpg?w=30" -->]'; }
--- scenario
release(body => sample('landscape.jpg'));
my $picture = get('/a.jpg?w=30');
is shape($picture), 'jpeg 30x20';
ok get('/page')->body eq '[' . $picture->body . ']';
is scalar(grep { shape($_) eq 'jpeg 30x20' } crowd(5, '/cached/a.jpg?w=30')), 5;
is scalar(fetches('/cached/a.jpg')), 1;

hold();
my $leaving = ask('/b.jpg');
await_held(1);
$leaving->leave;
until_true('a fetch that nobody can use to be dropped', sub { !held() });

=== the stored form of a result does not change, so that caches survive an upgrade
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN/from/; proxy_cache c; proxy_cache_key $http_plan; limit_cold zone=cold; image_transform on;
}
--- scenario
release(body => sample('chart.gif'));
get('/a%20b.gif?v=1&w=40&h=20&fit=contain', Accept => 'image/webp', Plan => 'gold');
my ($key, $head) = (cache_entries('image'))[0] =~ /\nKEY: (.*?)\n(.*?)\r\n\r\n/s;
is $key, "image localhost http://$ENV{TEST_NGINX_ORIGIN} /from/ /a%20b.gif v=1 w=40&h=20&fit=contain q80,75,52,avif,webp webp gold";
is join(' ', $head =~ /^([\w-]+):/mg),
    'Content-Type Content-Length Cache-Control ETag X-Source-Digest X-Content-Type-Options X-Accel-Expires';
is +((cache_entries('source'))[0] =~ /\nKEY: (.*?)\n/)[0],
    "source localhost http://$ENV{TEST_NGINX_ORIGIN} $ENV{TEST_NGINX_ORIGIN} /from/a%2520b.gif?v=1   2592000 gold";

=== a result that names no source is served, and is made again when it expires
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
release(body => sample('chart.gif'), 'Cache-Control' => 'max-age=2');
my $first = get('/a.gif?w=40');
await_active(0);
for my $path (cache_files()) {
    # In place, with the file's length and offsets unchanged.
    put($path, join('', lines($path)) =~ s/X-Source-Digest:/X-Somethng-Else:/r);
}
my $hit = get('/a.gif?w=40');
ok $hit->gate eq 'WARM' && $hit->body eq $first->body;
pause(3.1);
is shape(get('/a.gif?w=40')), 'png 40x25';
like +(cache_entries('image'))[0], qr/X-Source-Digest/;

=== an SVG passes through, and cannot run a script
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
my $svg = '<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>';
release(body => $svg, 'Content-Type' => 'text/html');
for my $client (map { get('/a?w=9&fmt=png') } 1, 2) {
    is $client->header('Content-Type') . ' ' . $client->body, "image/svg+xml $svg";
    like $client->header('Content-Security-Policy'), qr/^default-src 'none';.* sandbox$/;
}

=== the variables describe the transform, and $image_key spreads equivalent URLs alike
--- http_config
upstream shields { hash $image_key consistent; server $TEST_NGINX_ORIGIN; }
--- config
add_header X-Said "$image_source_bytes|$image_transform_time|$image_error" always;
add_header X-Key $image_key always;
location / { proxy_pass http://shields; proxy_cache c; limit_cold zone=cold; image_transform on; }
location /edge/ { proxy_pass http://shields; }
location /unchecked/ { proxy_pass http://shields; image_dialect imgproxy; }
--- scenario
my $source = sample('chart.gif');
origin(sub { $_->answer(body => $source, status => $_->path =~ /(\d{3})/ ? $1 : 200) });
my ($miss, $hit) = map { get('/a?w=9') } 1, 2;
like $miss->header('X-Said'), qr/^@{[ length $source ]}\|\d+\.\d{3}\|$/;
is $hit->header('X-Said'), '||';
is $hit->header('X-Key'), ((cache_entries('image'))[0] =~ /\nKEY: (.*?)\n/)[0];
is get('/404')->header('X-Said'), '||There is no such image.';
is get('/500')->header('X-Said'), '||The origin gave no usable answer.';
like get('/a?w=x')->header('X-Said'), qr/^\|\|Bad value/;
my @keys = map { get("/edge/a?$_")->header('X-Key') } 'w=80', 'dpr=2&w=40', 'w=81';
ok $keys[0] eq $keys[1] && $keys[0] ne $keys[2], "@keys";
is scalar(uniq map { get("/unchecked/$_/w:8/plain/a")->header('X-Key') } qw(good bad)), 2, 'a signature is checked or kept';

=== a zone that images use lets them queue longer by default
--- zone: slots=2
--- http_config
limit_cold_zone zone=plain:1m;
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
until_true('the limits to be logged', sub { error_log('limit_cold_zone') == 2 });
is join(' ', map { /"(\w+)".*wait=(\w+)/ } error_log('limit_cold_zone')), 'cold 15000ms plain 5000ms';

=== a client's text in a value of image_options adds no option, and a variable on its own may hold several
--- config
location ~ ^/(?<size>[^/]+)/ {
    set $more 'h=10&fmt=webp';
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; image_options w=$size&$more;
}
--- scenario
release(body => sample('badge.png'));
is shape(get('/20/a.png')), 'webp 20x10';
is get('/20%26fmt=png/a.png')->status, 400;
