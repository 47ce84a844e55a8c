# cold_retry and cold_breaker.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== a passing failure is tried again after a wait, through every kind of upstream, and the answer is stored
--- http_config
upstream kept { server $TEST_NGINX_ORIGIN; keepalive 4; }
fastcgi_cache_path $TEST_NGINX_SERVROOT/f_cache keys_zone=f:1m;
--- config
limit_cold zone=cold;
proxy_cache c;
cold_retry tries=3 base=30ms budget=300%;
add_header X-Tries $upstream_status;
proxy_read_timeout 300ms;
proxy_intercept_errors on;
error_page 503 /stub;
resolver 127.0.0.1:$TEST_NGINX_SPARE ipv6=off;
set $address $TEST_NGINX_ORIGIN;
set $name origin.test:$TEST_NGINX_ORIGIN_PORT;
location /plain/ { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /kept/ { proxy_pass http://kept; proxy_http_version 1.1; proxy_set_header Connection ""; }
location /address/ { proxy_pass http://$address; }
location /name/ { proxy_pass http://$name; }
location /fastcgi/ {
    fastcgi_pass $TEST_NGINX_ORIGIN; fastcgi_param REQUEST_URI $request_uri; fastcgi_cache f; fastcgi_cache_key $uri;
    fastcgi_read_timeout 300ms;
}
location /image/ { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
location /remote/ { proxy_pass $image_source; image_transform on; image_allow_host origin.test private; }
--- scenario
resolver(sub { ['127.0.0.1'] });
my $gif = sample('chart.gif');
my %failures = (
    closed => sub { $_->break_off }, silent => sub { },
    map { my $status = $_; $status => sub { $_->answer(status => $status, 'Cache-Control' => 'no-store') } } 429, 502, 503, 504,
);
origin(sub { $_->{at} = Time::HiRes::time(); $_->{version} < 3 ? $failures{ $_->path =~ s{.*/}{}r }->() : $_->answer(body => $gif) });
for my $kind (qw(plain kept address name fastcgi image), "remote/http://origin.test:$ENV{TEST_NGINX_ORIGIN_PORT}") {
    my @paths = map { "/$kind/$_" } sort keys %failures;
    is tally(outcome => map { get($_) } @paths), '200 PASSED x6', $kind;
    await_active(0);
    is tally(outcome => map { get($_) } @paths), '200 WARM x6';
}
is scalar(fetches()), 7 * 6 * 3;
is join('', map { $_->{body} // '' } fetches()), '', 'no try carries an earlier one';
my @times = map { $_->{at} } fetches('/plain/503');
cmp_ok min($times[1] - $times[0], $times[2] - $times[1]), '>', 0.025;
is get('/plain/again/503')->header('X-Tries'), '503, 503, 200';
is capacity('/plain'), '2+4';

=== nothing else is tried again, and the last failure is the client's
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; cold_retry tries=3 base=1ms budget=300%; }
location /stale/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; cold_retry tries=3 base=1ms budget=300%; proxy_cache_use_stale http_503; }
--- scenario
expired('/stale/503');
origin(sub { $_->path =~ /(\d+)$/ ? $_->answer(status => $1) : $_->finish("HTTP/1.1 200 OK\r\nBad\0Header\r\n\r\n") });
my $body = 'x' x 100_000;
for (['/404', '404 1'], ['/500', '500 1'], ['/garbled', '502 1'], ['/503', '503 3'], ['/post/503', '503 1', method => 'POST', body => 'x'],
    ['/put/503', '503 3', method => 'PUT', body => $body], ['/stale/503', '200 4'])
{
    my ($path, $expected, @options) = @$_;
    is get($path, @options)->status . ' ' . fetches($path), $expected, $path;
}
is scalar(grep { $_->{body} eq $body } fetches('/put/503')), 3;
is get('/own/503')->body, '/own/503 v3';

=== it replaces proxy_next_upstream, so the two never multiply, and goes to another server first
--- http_config
upstream three { server $TEST_NGINX_ORIGIN max_fails=0; server $TEST_NGINX_ORIGIN max_fails=0; server $TEST_NGINX_ORIGIN max_fails=0; }
upstream two { server 127.0.0.1:$TEST_NGINX_SPARE weight=100 max_fails=0; server $TEST_NGINX_ORIGIN; }
upstream touchy { server $TEST_NGINX_ORIGIN; server $TEST_NGINX_ORIGIN; }
--- config
limit_cold zone=cold;
cold_retry tries=4 base=1ms budget=400%;
location /three { proxy_pass http://three; proxy_next_upstream error http_503; }
location /two { proxy_pass http://two; add_header X-Tries $upstream_status; }
location /touchy { proxy_pass http://touchy; }
--- scenario
release(status => 503);
is get('/three')->status . ' ' . fetches('/three'), '503 4';
is get('/touchy')->status . ' ' . fetches('/touchy'), '503 4', 'a 503 takes no server out of service';
release();
is get('/two')->header('X-Tries'), '502, 200';
is get('/two', method => 'POST', body => 'x')->header('X-Tries'), '502, 200', 'a POST is left to nginx';

=== Retry-After is honoured up to the cap, by the leader alone, for as long as somebody waits
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold;
    cold_retry tries=2 base=1ms cap=1200ms budget=200%;
}
--- scenario
origin(sub { $_->{at} = Time::HiRes::time(); $_->{version} > 1 ? $_->answer : $_->answer(status => 503, 'Retry-After' => $_->path =~ /(\d+)/) });
my @clients = (crowd(10, '/1'), crowd(10, '/3600'));
is tally(status => @clients) . ' ' . fetches(), '200 x20 4';
cmp_ok +(fetches($_->[0]))[1]{at} - (fetches($_->[0]))[0]{at}, '>', $_->[1] for ['/1', 0.99], ['/3600', 1.07];

my ($alone, $leader, $follower) = map { park($_) } '/9/alone', '/9/followed', '/9/followed';
$_->leave for $alone, $leader;
is $follower->outcome, '200 COALESCED';
await_active(0);
is fetches('/9/alone') . fetches('/9/followed'), 12;

=== all workers share one budget
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; limit_cold zone=cold; cold_retry tries=3 base=1ms; }
--- scenario
release(status => 503);
is scalar(uniq map { get("/$_")->header('X-Worker') } 1 .. 200), 3;
my $retries = fetches() - 200;
ok $retries >= 20 && $retries <= 30, "$retries retries";

=== an open breaker refuses at once or serves stale, spares other upstreams, and closes after one good probe
--- zone: slots=2 queue=8
--- http_config
upstream sick { server $TEST_NGINX_ORIGIN; }
upstream well { server $TEST_NGINX_ORIGIN; }
--- config
proxy_cache c;
proxy_cache_lock on;
proxy_cache_use_stale error;
limit_cold zone=cold;
cold_breaker failures=3 cooldown=1s;
location /sick/ { proxy_pass http://sick; }
location /well/ { proxy_pass http://well; }
--- expected_alert: exited on signal 9
--- scenario
expired('/sick/old');
origin(sub { $_->answer(status => $_->path =~ /(\d{3})/) });
is join(' ', map { get("/sick/$_")->status } qw(500 503 404 502 504 429)), '500 503 404 502 504 429';
hold();
my @busy = map { park("/well/$_") } 1, 2;
my $refused = get('/sick/new');
is join(' ', $refused->outcome, map { $refused->header($_) =~ s/\d/N/r } qw(Retry-After Cache-Control X-Wait)), '503 REJECTED N no-store N.000';
is get('/sick/old')->outcome, '200 STALE';
release();
is tally(status => @busy, get('/well/3')) . ' ' . get('/sick/free')->outcome, '200 x3 503 REJECTED';

for my $end (sub { $_[0]->answer(status => 503) }, sub { kill KILL => $_[1]; forget_active() }, sub { $_[0]->answer }) {
    pause(1.3);
    hold();
    my ($kept, $path) = (get('/stub', keep => 1), '/sick/' . rand);
    my $probe = ask($path, after => $kept);
    my $fetch = await_held(1);
    is tally(outcome => map { get($_) } $path, '/sick/a', '/sick/b'), '503 REJECTED x3';
    $end->($fetch, $kept->header('X-Worker'));
    $probe->done;
}
is capacity('/sick'), '2+8';
is error_log('"sick" is open') . error_log('"sick" is closed'), 11;

=== for images, only the origin's own failures count, and a stored source needs no origin
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; image_timeout 300ms;
    cold_breaker failures=2 cooldown=1m;
}
--- scenario
my $gif = sample('chart.gif');
origin(sub { $_->path =~ /silent/ or $_->answer(body => $_->path eq '/good' ? $gif : 'junk', status => $_->path =~ /404/ ? 404 : 200) });
is join(' ', map { get("/$_?w=8")->status } qw(good junk1 junk2 junk3 404a 404b 404c silent1 silent2 other)), '200 415 415 415 404 404 404 504 504 503';
is shape(get('/good?w=16')) . ' ' . fetches(), 'png 16x10 9';

=== a retry asks for the whole answer, whatever the failed one said
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; cold_retry tries=2 base=1ms; }
--- scenario
origin(sub { $_->{version} > 1 ? $_->answer : $_->answer(status => 503, 'Cache-Control' => 'no-store') });
get('/a', Range => 'bytes=0-2', 'If-None-Match' => '"x"');
is join('', map { $_->header('Range') . $_->header('If-None-Match') } fetches()) . get('/a')->body, '/a v2';

=== a wait that ends with no retry falls back on the stale copy, after a kept connection too
--- http_config
upstream kept { server $TEST_NGINX_ORIGIN; keepalive 4; }
--- config
location / {
    proxy_pass http://kept; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_cache c; proxy_cache_use_stale http_503;
    limit_cold zone=cold; cold_retry tries=2 base=500ms; cold_breaker failures=2 cooldown=1m;
}
--- scenario
expired('/old');
my $kept = get('/warm', keep => 1);
release(status => 503);
my $waiting = ask('/old', after => $kept);
until_true('a failure', sub { fetches('/old') == 2 });
get('/other');
is $waiting->outcome . ' ' . fetches('/old'), '200 STALE 2';

=== an address of a name that cannot be reached costs no try
--- config
resolver 127.0.0.1:$TEST_NGINX_SPARE ipv6=off;
location / { set $name origin.test:$TEST_NGINX_ORIGIN_PORT; proxy_pass http://$name; limit_cold zone=cold; cold_retry tries=1; }
--- scenario
resolver(sub { ['127.0.0.1', '127.0.0.2'] });
is tally(status => map { get("/$_") } 1 .. 20), '200 x20';

=== an answer that proxy_next_upstream passes over neither opens the breaker nor withdraws a copy
--- http_config
upstream pair { server $TEST_NGINX_ORIGIN max_fails=0; server $TEST_NGINX_ORIGIN backup; }
--- config
location / {
    proxy_pass http://pair; proxy_next_upstream http_404 http_503; proxy_cache c; proxy_cache_revalidate on;
    limit_cold zone=cold; cold_breaker failures=2 cooldown=1m;
}
--- scenario
expired('/old', ETag => '"a"');
origin(sub { $_->answer(status => $_->{version} == 2 ? 404 : 304, body => '') });
is join(' ', map { get('/old')->header('X-Cache') } 1, 2), 'REVALIDATED HIT';
origin(sub { $_->answer(status => $_->{version} == 1 ? 503 : 200) });
is tally(status => map { get("/$_") } 1 .. 4), '200 x4';
