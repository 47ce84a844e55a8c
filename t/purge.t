# cold_purge in plain gated locations: its protocol, the keys that it finds, soft purges, and fills in flight.
use Coldgate;
run_suite();

__DATA__

=== the token, the method and the parameters
--- config
location /p/ { proxy_pass http://$TEST_NGINX_ORIGIN/; proxy_cache c; limit_cold zone=cold; }
location = /purge { cold_purge token=secret; error_page 400 401 = /stub; if ($arg_soft) { add_header X-If 1; } }
--- scenario
get('/p/a');
for my $credentials ([], map { [Authorization => $_] } 'Bearer wrong', 'Bearer secre', 'Bearer secrets', 'Bearer', 'Basic secret') {
    my $refused = get('/purge?source=/p/a', method => 'POST', @$credentials);
    is $refused->status . ' ' . $refused->header('WWW-Authenticate'), '401 Bearer';
}
is get('/purge?source=/p/a', Authorization => 'Bearer secret')->status, 405;
like purge('', body => 'source=/p/a')->{error}, qr/query string, not in the body/;
like purge('source=p/a')->{error}, qr/starts with a slash/;
like purge('source=/p/a&over=1m')->{error}, qr/needs "soft=1"/;
like purge('source=/p/a&soft=1&over=-1')->{error}, qr/"over" must be a time/;
like purge('source=/elsewhere')->{note}, qr/no gated location/;
like purge('source=/p/b')->{note}, qr/Nothing is cached/;
is get('/p/a')->header('X-Cache'), 'HIT';

my $done = get('/purge?source=/p/a', method => 'POST', Authorization => 'bearer  secret', body => 'ignored');
is join(' ', $done->status, map { $done->header($_) } qw(Content-Type Cache-Control)), '200 application/json no-store';
is join(' ', @{ decode_json($done->body) }{qw(scanned purged sources failed)}), '1 1 0 0';
is get('/p/a')->body, '/a v2';
is join('', error_log('secre|wrong')), '';

=== a URL is found under any key that holds it, and its neighbours are left alone
--- zone: slots=8
--- http_config
fastcgi_cache_path $TEST_NGINX_SERVROOT/php_cache levels=2:1 keys_zone=php:1m;
--- config
proxy_cache c; limit_cold zone=cold;
location /default/ { proxy_pass http://$TEST_NGINX_ORIGIN/stripped/; }
location /whole/ { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /host/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key $scheme$request_method$host$request_uri; }
location /uri/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key "$http_accept:$uri$is_args$args|$cookie_a"; }
location /old/ { rewrite ^/old/(.*) /new/$1 break; proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key $uri; }
location ~ ^/regex/(?<rest>.*) { proxy_pass http://$TEST_NGINX_ORIGIN/files$request_uri; }
location /named/ { try_files $uri @app; }
location @app { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /php/ { fastcgi_pass $TEST_NGINX_ORIGIN; fastcgi_param REQUEST_URI $request_uri; fastcgi_cache php; fastcgi_cache_key $host$request_uri; }
location /edge/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key $image_key; }
location = /purge { cold_purge token=secret; }
--- scenario
my @names = ('a.js', 'a.js?v=2', 'a.json', 'sub/a.js', 'sub/b%20c%E5%86%99.js', 'subway');
for my $at (qw(default whole host uri old regex named php edge)) {
    my $cold = sub { join ' ', grep { get("/$at/$_", Accept => 'text/html,*/*')->header('X-Cache') ne 'HIT' } @names };
    $cold->();
    purge("source=/$at/a.js");
    is $cold->(), $at eq 'old' ? 'a.js' : 'a.js a.js?v=2', "$at: a source";
    purge('source=' . uri_escape("/$at/sub/b c\xe5\x86\x99.js"));
    is $cold->(), $names[4], "$at: escapes";
    is purge("prefix=/$at/sub/")->{purged}, 2;
    is $cold->(), "@names[3, 4]", "$at: a prefix";
}
is purge('prefix=/d')->{purged}, 6, 'a prefix that is shorter than its location';
is purge('source=/host/a.json&source=/uri/a.json&prefix=/php/sub')->{purged}, 5;
purge('prefix=/');
is scalar(cache_files()), 0;

=== a prefix reaches what lies behind a rewrite or a regular expression, and no other prefix does
--- zone: slots=8
--- config
proxy_cache c; limit_cold zone=cold;
rewrite ^/top/\d+/(.*)$ /plain/top/$1;
rewrite ^/(.*)\.htm$ /$1.html;
location /ver/ { rewrite ^/ver/\d+/(.*)$ /one/$1 break; proxy_pass http://$TEST_NGINX_ORIGIN; }
location /uri/ { rewrite ^/uri/\d+/(.*)$ /two/$1 break; proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key $uri; }
location /hop/ { rewrite ^/hop/\d+/(.*)$ /plain/hop/$1 last; }
location /kind/ { rewrite ^/kind/(.*)\.(\w+)$ /three/$2/$1 break; proxy_pass http://$TEST_NGINX_ORIGIN; }
location ~ ^/(?:assets|lib)/(.+\.(?:css|js))$ { proxy_pass http://$TEST_NGINX_ORIGIN/four/$1; }
location /plain/ { proxy_pass http://$TEST_NGINX_ORIGIN; }
location = /purge { cold_purge token=secret; }
--- scenario
my @urls = qw(/ver/1/a.js /ver/1/d/a.js /uri/1/a.js /hop/1/a.js /top/1/a.js /kind/a.js /assets/a.js /plain/d/a.js);
my $cold = sub { join '', map { get($_)->header('X-Cache') eq 'HIT' ? '.' : 'x' } @urls };
$cold->();
for (qw(/ver/=xx...... /ve=xx...... /ver/1/d/=.x...... /uri/=..x..... /hop/=...x.... /top/=....x... /kind/=.....x..
    /assets/=......x. /ass=......x. /plain/d/=.......x /other/=........)) {
    my ($prefix, $reach) = split /=/;
    purge("prefix=$prefix");
    is $cold->(), $reach, $prefix;
}
like purge('prefix=/assets/')->{note}, qr/More may have been purged.*assets/;
is purge('source=/ver/2/a.js')->{note}, undef;

=== a rewrite that only some clients meet, or that lies in an ungated location under a prefix
--- zone: slots=8
--- config
if ($http_x_old) { rewrite ^/top/(?<name>.+)$ /plain/old/$name; }
location /plain/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
location /top/ { proxy_pass http://$TEST_NGINX_ORIGIN/new/; proxy_cache c; limit_cold zone=cold; }
location /stay/ {
    if ($http_x_old) { rewrite ^(.*)\.js$ $1.es5 break; }
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
}
location /unless/ {
    if ($http_x_old = "") { rewrite ^/unless/(.*) /plain/unless/$1 last; }
    proxy_pass http://$TEST_NGINX_ORIGIN/else/; proxy_cache c; limit_cold zone=cold;
}
location /grow/ {
    if ($http_x_never) { rewrite ^/grow/(.*) /grow/more/$1 last; }
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
}
location /deep/er/ { rewrite ^/deep/er/(.*) /plain/deep/$1 last; }
location /nest/ { location ~ ^/nest/\d/ { rewrite ^/nest/\d/(.*) /plain/nest/$1 last; } }
location = /purge { cold_purge token=secret; }
--- scenario
my $cold = sub {
    my ($at) = @_;
    join '', map { my $name = $_; map { get("$at/$name", @$_)->header('X-Cache') eq 'HIT' ? '.' : 'x' } [], ['X-Old' => 1] } qw(a.js b.js);
};
get('/plain/spared.js');
for (qw(/top=xx /stay=xx /unless=xx /grow=x. /deep/er=x. /nest/1=x.)) {
    my ($at, $both) = split /=/;
    $cold->($at);
    purge("source=$at/a.js");
    is $cold->($at), "$both..", "$at: a source";
    purge('prefix=' . substr $at, 0, 4);
    is $cold->($at), $both x 2, "$at: a prefix";
}
is get('/plain/spared.js')->header('X-Cache'), 'HIT';

=== a key that has the URL only through a variable loses as much as that hides
--- zone: slots=8
--- http_config
map $request_uri $tidy { ~^(?<bare>[^?]*) $bare; }
map $uri $file { ~(?<last>[^/]*)$ $last; }
map $uri $digest { ~/a\.js$ 0cc175b9; ~/b\.js$ 92eb5ffe; default 4a8a08f0; }
--- config
proxy_cache c; limit_cold zone=cold;
location /tidy/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key tidy:$tidy; }
location /set/ { set $key $host$request_uri|1; proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key $key; }
location /file/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key file:$file; }
location /hash/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key hash:$digest; }
location = /purge { cold_purge token=secret; }
--- scenario
for ('tidy=a.js', 'set=a.js', 'file=a.js', 'hash=a.js,b.js') {
    my ($at, $reach) = split /=/;
    my $cold = sub { join ',', grep { get("/$at/$_")->header('X-Cache') ne 'HIT' } qw(a.js b.js) };
    $cold->();
    is +(purge("source=/$at/a.js")->{note} // '') =~ s/.*"(proxy_cache_key) .*/$1/r, $at eq 'tidy' ? '' : 'proxy_cache_key';
    is $cold->(), $reach, "$at: a source";
    purge("prefix=/$at/");
    is $cold->(), 'a.js,b.js', "$at: a prefix";
    get('/tidy/spared') if $at eq 'tidy';
}
is get('/tidy/spared')->header('X-Cache'), 'HIT';

=== a proxy_pass that depends on more than the URL
--- zone: slots=8
--- http_config
upstream one { server $TEST_NGINX_ORIGIN; }
upstream two { server $TEST_NGINX_ORIGIN; }
map $host $backend { default one; shop.test two; }
map $host $whole { shop.test http://two; }
--- config
proxy_cache c; limit_cold zone=cold;
location /map/ { proxy_pass http://$backend; }
location /whole/ { proxy_pass $whole; }
location /if/ { proxy_pass http://one; if ($http_x_alt) { proxy_pass http://two; } }
location ~ ^/regex/ { proxy_pass http://one; if ($http_x_alt) { proxy_pass http://two; } }
location /moved/ { rewrite ^/moved/(.*) /m/$1; if ($http_x_alt) { proxy_pass http://two; break; } proxy_pass http://one; break; }
location /ref/ { valid_referers shop.test; if ($invalid_referer) { return 403; } set $bucket b1; proxy_pass http://one/$bucket$uri; }
location ~ ^/cut/(?<rest>.+) { proxy_pass http://$backend/c/$rest; }
location ~ ^/both/(?<rest>.+) { proxy_pass http://one/b/$backend/$rest; }
location = /purge { cold_purge token=secret; }
--- scenario
for my $at (qw(map whole if regex moved ref cut both)) {
    my @headers = (Host => 'shop.test', 'X-Alt' => 1, Referer => 'http://shop.test/');
    my $cold = sub { join ' ', grep { get("/$at/$_", @headers)->header('X-Cache') ne 'HIT' } qw(a.js b.js) };
    $cold->();
    purge("source=/$at/a.js");
    is $cold->(), 'a.js', "$at: a source";
    purge("prefix=/$at/");
    is $cold->(), 'a.js b.js', "$at: a prefix";
}

=== a query or a host narrows it, and another server may do the purging
--- http_config
proxy_cache_path $TEST_NGINX_SERVROOT/other_cache levels=1:2 keys_zone=other:1m;
server { listen 127.0.0.1:$TEST_NGINX_SPARE; location = /purge { cold_purge token=secret; } }
--- config
if ($server_port != $TEST_NGINX_SERVER_PORT) { return 301 https://localhost$request_uri; }
location /item { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_key $host$request_uri; limit_cold zone=cold; }
location /d/ { proxy_pass http://$TEST_NGINX_ORIGIN/; proxy_cache c; limit_cold zone=cold; }
location /free/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache other; }
--- scenario
my @admin = (port => $ENV{TEST_NGINX_SPARE});
my $cold = sub { join ' ', grep { my ($host, $path) = m{(.*?)(/.*)}; get($path, Host => $host)->header('X-Cache') ne 'HIT' }
    qw(a.test/item?id=1&l=de a.test/item?id=11 b.test/item?id=1 a.test/d/x a.test/d/y a.test/free/x) };
$cold->();
purge('source=/item?id=1', @admin);
is $cold->(), 'a.test/item?id=1&l=de b.test/item?id=1';
purge('source=https://A.test/item', @admin);
is $cold->(), 'a.test/item?id=1&l=de a.test/item?id=11';
purge('source=/item?l=de&id=1&source=/d/x', @admin);
is $cold->(), 'a.test/item?id=1&l=de a.test/d/x';
purge('prefix=/', @admin);
unlike $cold->(), qr/free/, 'a cache that no gated location uses is left alone';

=== every slice, every variant of a Vary, and a remembered error
--- zone: slots=8
--- config
proxy_cache c; limit_cold zone=cold;
location /s/ { slice 1k; proxy_pass http://$TEST_NGINX_ORIGIN; proxy_set_header Range $slice_range; proxy_cache_key $uri$is_args$args$slice_range; }
location /v/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_valid 502 1h; }
location = /purge { cold_purge token=secret; }
--- scenario
origin(sub { $_->answer_range('a' x 3000) });
get($_) for '/s/film', '/s/film2';
is purge('source=/s/film')->{purged}, 3;
origin(sub { $_->answer_range('b' x 3000) });
is substr(get('/s/film')->body, -1) . substr(get('/s/film2')->body, -1), 'ba';
is purge('source=/s/film2&soft=1&over=1h')->{purged}, 3;
is get('/s/film2')->body, 'b' x 3000, 'a soft purge leaves no slice of the old file';

release(Vary => 'Accept-Language');
get('/v/page', 'Accept-Language' => $_) for qw(de fr ja);
is purge('source=/v/page')->{purged}, 3;
is join(' ', map { get('/v/page', 'Accept-Language' => $_)->body } qw(ja fr de)), '/v/page v4 /v/page v5 /v/page v6';

origin(sub { $_->break_off });
get('/v/down');
release();
is get('/v/down')->status, 502;
purge('source=/v/down');
is get('/v/down')->status, 200;

=== a purged copy is never served again: not stale, not from open_file_cache, not after a reload
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
    proxy_cache_use_stale error updating http_500;
    open_file_cache max=100 inactive=1h; open_file_cache_valid 1h;
}
location = /purge { cold_purge token=secret; }
--- scenario
get('/a') for 1 .. 12;
purge('source=/a');
release(status => 500);
is tally(status => map { get('/a') } 1 .. 12), '500 x12';
release(body => 'new');
is tally(body => map { get('/a') } 1 .. 12), 'new x12';

# Other workers have the file open that one worker replaces.
get('/old') for 1 .. 12;
purge('source=/old&soft=1');
get('/old');
await_active(0);
purge('source=/old');
release(status => 500);
is tally(status => map { get('/old') } 1 .. 12), '500 x12';

# These have their expired copies open already: two at the origin, and one in the queue.
expired("/$_") for qw(b c d);
hold();
my @clients = map { park("/$_") } qw(b c d);
is purge('source=/b&source=/c&source=/d')->{purged}, 3;
pause(0.1);
(held())[0]->break_off;
release(status => 500);
is join(' ', map { $_->status } @clients), '502 500 500';

purge('source=/a');
reload();
is get('/a')->status, 500;

=== a fill in flight is not stored, and who comes after the purge gets a new one
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
location = /purge { cold_purge token=secret; }
--- scenario
for my $case (['/waiting', ''], ['/soft', '&soft=1'], ['/reading', '', 2], ['/reloaded', '']) {
    my ($path, $mode, $upto) = @$case;
    hold();
    my ($early, $other) = map { park($_) } $path, "$path-other";
    my ($old, $spared) = held();
    $old->answer(body => 'old body', upto => $upto) if $upto;
    reload() if $path eq '/reloaded';
    purge("source=$path$mode");
    $spared->answer;
    origin(sub { $_->answer(body => 'new') });
    my @late = crowd(6, $path);
    pause(0.2);
    $upto ? $old->finish : $old->answer(body => 'old body');
    is $early->body . ', ' . tally(body => @late), 'old body, new x6', $path;
    $other->done;
    is get($path)->body . fetches($path) . get("$path-other")->header('X-Cache'), 'new2HIT';
}
is scalar(grep { /\./ } map { s{.*/}{}r } cache_files()), 0, 'no temporary file is left';

=== soft: stale at once while one refresh runs, whatever the location allows
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_revalidate on; limit_cold zone=cold; }
location = /purge { cold_purge token=secret; }
--- scenario
release('Cache-Control' => 'max-age=600, must-revalidate', ETag => '"1"');
get($_) for '/a', '/b';
is join(' ', @{ purge('prefix=/&soft=1') }{qw(soft over purged)}), '1 0 2';
reload();
hold();
is tally(outcome => crowd(20, '/a')), '200 WARM x20';
await_held(1)->answer(status => 500);
await_active(0);
is get('/a')->body, '/a v1', 'also after a failed refresh';
await_held(1)->answer(body => 'new');
await_active(0);
is get('/a')->body . fetches('/a'), 'new3';

# A 304 that a second purge has overtaken does not undo that.
get('/b');
my $renewal = await_held(1);
is $renewal->header('If-None-Match'), '"1"';
purge('source=/b&soft=1');
$renewal->answer(status => 304, body => '');
await_active(0);
is get('/b')->header('X-Cache'), 'STALE';
await_held(1)->answer(status => 304, body => '');
await_active(0);
is get('/b')->header('X-Cache'), 'HIT';

purge('source=/b&soft=1');
purge('source=/b');
release(status => 500);
is get('/b')->status, 500;

=== soft: over= spreads the expiry, and a wave of refreshes leaves room for misses
--- zone: slots=4 queue=0
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
location = /purge { cold_purge token=secret; }
--- scenario
my @paths = map { "/$_" } 1 .. 200;
get($_) for @paths;
my $now = time;
is purge('prefix=/&soft=1&over=100s')->{purged}, 200;
my %by_quarter;
$by_quarter{ min(3, int((unpack('x8 q', join '', lines($_)) + 1 - $now) / 25)) }++ for cache_files();
is join(' ', map { ($by_quarter{$_} // 0) > 20 ? 'some' : 'few' } 0 .. 3), 'some some some some';
is scalar(grep { unpack('x8 q', join '', lines($_)) > time + 100 } cache_files()), 0;

purge('prefix=/&soft=1');
hold();
is tally(outcome => map { ask($_) } @paths), '200 WARM x200';
my $miss = park('/new');
is scalar(held()), 3;
release();
is $miss->outcome, '200 PASSED';

=== a file that cannot be read is reported
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
location = /purge { cold_purge token=secret; }
--- scenario
get('/a');
my $cache = "$ENV{TEST_NGINX_SERVROOT}/c_cache";
put("$cache/" . 'a' x 32, 'no entry');
mkdir "$cache/$_" for 'lost+found', 'b' x 32;
my $done = purge('source=/a');
is "$done->{purged} $done->{failed}", '1 1';
like $done->{error}, qr/b{32}/;
