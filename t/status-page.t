# The status page in Chromium. SCREENSHOTS=DIR keeps pictures of it.
use strict;
use warnings;

use Coldgate;
use Coldgate::Browser;
use Coldgate::Watch ();
run_suite();

__DATA__

=== the page follows a stampede, shows names as text, and asks for nothing else
--- zone: slots=4 queue=8 wait=1m
--- http_config
limit_cold_zone zone=video:1m;
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; proxy_cache_lock_timeout 2m; proxy_cache_lock_age 2m;
    limit_cold zone=cold tenant=$http_tenant;
}
location = /status { if (-e $TEST_NGINX_FILES/down) { return 502; } cold_status; }
--- scenario
like get('/status')->header('Content-Security-Policy'), qr/^default-src 'none';(?!.*unsafe)/;
my $page = Coldgate::Browser->new;
$page->emulate(1280, 'light');
$page->visit('/status');
ok $page->shows('.finding .title', qr/^Calm$/), 'calm at first';
$page->photograph('calm');
until_true('a calm second in the history', sub { pause(0.1); @{ Coldgate::Watch::zone()->{history}{time} } });

my $markup = '<img src=x onerror=document.title=1></td>`"&amp;';
get('/' . uri_escape($markup), Tenant => $markup);
get('/' . uri_escape("\xe5\x86\x99\xe7\x9c\x9f") . 'long' x 200, Tenant => 'shop');
hold();
my @crowd = crowd(60, '/' . uri_escape("hot$markup"), Tenant => 'news');
ok $page->shows('.finding .title', qr/^One hot key$/), 'it changes without a reload';
ok $page->shows('.finding li', qr{^60 requests wanted localhost/hot\Q$markup\E at once}), 'the evidence names the key';
ok $page->shows('.finding p', qr/^Fetch that URL/), 'and there is an action';
is join('|', ($page->texts('#keys td'))[ 0, 1, 3 ]), "localhost/hot$markup|60|59";
ok $page->shows('#keys td', qr{^localhost/\x{5199}\x{771f}long.*\x{2026}$}), 'a long key is cut';
is join('|', sort $page->texts('#tenants .name')), "$markup|news|shop";
is $page->run("document.images.length"), 0, 'no name became an element';
is $page->run('document.title'), "One hot key \x{b7} coldgate";
ok $page->shows('#incidents li', qr/^One hot key .* wanted localhost/), 'it is on the timeline';
ok $page->shows('#charts .legend span', qr/^On one key 59$/), 'and in a chart';
ok $page->run('document.querySelector("#charts .line.amber").getBBox().height > 50'), 'whose line rises';
$page->photograph('hot-key');

my $background = sub { $page->run('getComputedStyle(document.body).backgroundColor') =~ /(\d+)/ && $1 };
cmp_ok $background->(), '>', 200, 'light';
$page->emulate(360, 'dark');
cmp_ok $background->(), '<', 50, 'dark';
ok $page->run('document.documentElement.scrollWidth <= innerWidth'), 'it fits a phone';
$page->photograph('phone');

$page->run('document.querySelectorAll("nav button")[1].click()');
is join('|', $page->texts('nav [aria-pressed=true], .finding .title')), 'video|Calm', 'another zone can be chosen';
is join("\n", $page->complaints), '', 'the console is empty';
is join(' ', uniq grep { !/^data:/ } $page->requests), "http://127.0.0.1:$ENV{TEST_NGINX_SERVER_PORT}/status";

my $down = put('down', '');
ok $page->shows('.lost #link', qr/^No answer since .* 502/), 'old figures are not passed off as live';
unlink $down;
ok $page->shows('#link', qr/^Live$/), 'and it recovers';
release();
