# Nothing private is shared, and nobody waits for an answer that they cannot have.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== an answer that is not stored releases its followers to fetch side by side, within the slots
--- zone: slots=10 queue=20
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
--- scenario
for my $private (['Cache-Control' => 'private'], ['Set-Cookie' => 'id=1'], [Vary => '*'], [status => 404]) {
    my $path = "/$private->[0]";
    my $answer = sub { $_->answer(@$private, body => $_->header('Cookie'), @_) };
    hold();
    my @clients = map { ask($path, Cookie => "user=$_") } 1 .. 20;
    await_active(20);
    my $first = await_held(1);
    $answer->(upto => 1) for $first;    # its header is enough
    await_held(10);
    $first->finish;
    origin($answer);
    $answer->() for held();
    is join(' ', map { $_->body } @clients), join(' ', map { "user=$_" } 1 .. 20);
    is peak(), 10;

    release();
    expired($path);
    hold();
    my $before = fetches($path);
    @clients = crowd(20, $path);
    await_active(20);
    release();
    is tally(status => @clients), '200 x20';
    is fetches($path) - $before, 1, 'once it is cacheable, it collapses again';
}

=== later requests for a private key do not wait for each other
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
--- scenario
release('Cache-Control' => 'private');
get('/me');
hold();
my @clients = crowd(2, '/me');
await_held(2);
release('Cache-Control' => 'private');
is tally(outcome => @clients), '200 PASSED x2';

=== requests past the cache take a slot each
--- config
limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; proxy_cache_bypass $http_bypass; }
location /uncached { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /deep { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_max_range_offset 5; }
--- scenario
for (['/key', Bypass => 1], ['/key', method => 'POST', body => 'x'], ['/uncached'], ['/deep', Range => 'bytes=9-']) {
    my @request = @$_;
    hold();
    my @clients = map { park(@request) } 1 .. 3;
    is scalar(held()), 2;
    release();
    is tally(outcome => @clients), '200 DELAYED x1, 200 PASSED x2', "@request";
    is scalar(uniq(map { $_->body } @clients)), 3;
}

=== an answer to Authorization is its client's alone, unless the origin says otherwise
--- zone: slots=9
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
--- scenario
hold();
my @clients = map { park('/me', $_ ? (Authorization => "Bearer $_") : ()) } 'ann', '', 'bob';
is scalar(held()), 3, 'none waits for another';
$_->answer(body => 'for ' . $_->header('Authorization')) for grep { $_->header('Authorization') } held();
is $clients[0]->body . ', ' . $clients[2]->body, 'for Bearer ann, for Bearer bob';
is scalar(cache_files()), 0;
is scalar(error_log('limit_cold_share_authorized')), 1;
release();

for my $allowed ('public, max-age=60', 's-maxage=60') {
    release('Cache-Control' => $allowed);
    my $path = '/' . length $allowed;
    get($path, Authorization => 'Bearer ann');
    await_active(0);
    is get($path)->outcome, '200 WARM', $allowed;
}

=== Authorization that stays in nginx, or that the operator declares harmless, changes nothing
--- config
proxy_cache c;
proxy_cache_lock on;
limit_cold zone=cold;
location /cleared { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_set_header Authorization ""; }
location /replaced { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_set_header Authorization "Bearer site"; }
location /shared { proxy_pass http://$TEST_NGINX_ORIGIN; limit_cold_share_authorized on; }
location /renamed {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_set_header Authorization ""; proxy_set_header X-Token $http_authorization;
}
location /token { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_set_header Authorization ""; proxy_set_header X-Token $token; }
--- http_config
map $http_authorization $token { "~Bearer (.+)" $1; }
--- scenario
for (['/cleared', 1], ['/replaced', 1], ['/shared', 1], ['/renamed', 5], ['/token', 5]) {
    my ($path, $expected) = @$_;
    hold();
    my @clients = map { ask($path, Authorization => "Bearer user$_") } 1 .. 5;
    await_active(5);
    release();
    is tally(status => @clients), '200 x5';
    is scalar(fetches($path)), $expected, $path;
}

=== an intercepted error for one user is not stored for the next
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_valid 404 1m; limit_cold zone=cold;
    proxy_intercept_errors on; error_page 404 /stub;
}
--- scenario
origin(sub { $_->answer(status => $_->header('Authorization') eq 'ann' ? 200 : 404) });
is join(' ', map { get('/diary', Authorization => $_)->status } qw(bob ann)), '404 200';

=== a 304 for one user renews only a public copy
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_revalidate on; limit_cold zone=cold; }
--- scenario
expired('/locked', ETag => '"a"');
expired('/public', ETag => '"a"', 'Cache-Control' => 'public, max-age=600');
origin(sub { $_->answer(status => $_->header('Authorization') ? 304 : 401, body => '') });
is join(' ', map { get($_, Authorization => 'ann')->status, get($_)->status } '/locked', '/public'), '200 401 200 200';
