# Signatures, client hints, and the directives that limit what a URL may ask.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== a signature is checked before the cache and the gate, expires, and survives a change of key
--- zone: slots=1 queue=0
--- config
image_signing_key old first;
image_signing_key new second;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
location /long/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; expires 1y; }
location /open/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; image_signing_key off; }
--- scenario
release(body => sample('chart.gif'));
my $signed = sub { my ($secret, $path, $query) = @_; get("$path?$query&sig=" . signature($secret, "$path\n$query")) };
is $signed->('first', '/a', 'kid=old&w=8')->outcome, '200 PASSED';
is $signed->('second', '/a', 'kid=new&w=8')->outcome, '200 WARM';
for my $path ('/a', '/long/a') {
    my $client = $signed->('second', $path, 'exp=' . (time + 100) . '&w=8');
    like $client->header('Cache-Control') . $client->header('Expires'), qr/^max-age=(9\d|100)$/, $path;
}
is shape(get('/open/a?w=8&sig=for-the-origin')), 'png 8x5';
is join(' ', map { $_->path } fetches()), '/a /long/a /open/a?sig=for-the-origin';

hold();
my $busy = park('/open/busy');
is tally(outcome => get('/a?w=8'), get('/b?w=8'), $signed->('third', '/a', 'w=8'), $signed->('first', '/a', 'kid=new&w=8'),
    $signed->('first', '/a', 'exp=' . (time - 60) . '&w=8')), '403  x5';

=== each odd name gives its own file, signed or not, from an origin or from disk
--- config
proxy_cache c;
limit_cold zone=cold;
location /proxy/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; }
location /files/ { alias $TEST_NGINX_FILES/; image_transform files; }
location /signed/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_signing_key 1 secret; }
location /keenpix/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_dialect keenpix; }
--- scenario
my @names = ('a b.png', 'a+b.png', 'a%20b.png', '100%_x.png', 'a?b.png', "\xe5\x86\x99\xe7\x9c\x9f.png");
my %files = map { $names[$_] => png(8, 1 + $_, sub { 0, 0, 0, 255 }) } 0 .. $#names;
put($_, $files{$_}) for @names;
origin(sub { $_->answer(body => $files{ URI::Escape::uri_unescape(substr $_->path, 1) } // 'unknown') });
for my $prefix (qw(proxy files signed keenpix)) {
    my $query = sub { $prefix eq 'signed' ? '&sig=' . signature('secret', "/signed/$_[0]\nw=8") : '' };
    is join(' ', map { shape(get("/$prefix/" . uri_escape($_) . '?w=8' . $query->($_))) =~ /x(\d+)/ } @names), '1 2 3 4 5 6', $prefix;
}
ok scalar(fetches('/a%2520b.png'));

=== client hints choose the size, and Vary names those that were consulted
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
release(body => sample('landscape.jpg'));
my $dense = get('/a?w=30&dpr=auto', 'Sec-CH-DPR' => '1.9');
is join('; ', shape($dense), map { $dense->header($_) } qw(Content-DPR Vary)), 'jpeg 60x40; 2; Accept, Sec-CH-DPR';
is get('/a?w=60')->gate, 'WARM';
my $wide = get('/a?w=auto&fmt=jpeg', Width => 400);
is shape($wide) . '; ' . $wide->header('Vary'), 'jpeg 480x320; Sec-CH-Width, Width';

=== widths, options and other parameters can be bounded
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on;
    image_widths 90, 30; image_params w dpr; image_source_params v s;
}
--- scenario
release(body => sample('landscape.jpg'));
is join(', ', map { my $client = get("/a?$_"); shape($client) . ' ' . $client->gate } qw(w=7 w=30&utm=1 w=20&dpr=2 w=900)),
    'jpeg 30x20 PASSED, jpeg 30x20 WARM, jpeg 90x60 PASSED, jpeg 90x60 WARM';
like get('/a?w=30&blur=2')->body, qr/blur/;
get('/a?w=30&v=2&s=token&other=1');
is join(' ', map { $_->path } fetches()), '/a /a?v=2&s=token';

=== a carried path may be shorter than the name of its location
--- config
location /a-location-with-a-long-name/ {
    proxy_pass http://$TEST_NGINX_ORIGIN/pictures/; proxy_cache c; limit_cold zone=cold;
    image_transform on; image_dialect keenpix;
}
--- scenario
release(body => sample('landscape.jpg'));
is shape(get('/a-location-with-a-long-name/' . 'a' x $_ . '?w=30')), 'jpeg 30x20' for 1, 9, 26, 27;
is((fetches())[0]->path, '/pictures/a');
