# image_transform files.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== root, alias, try_files and rewrite all lead to the file
--- config
root $TEST_NGINX_FILES;
proxy_cache c;
proxy_cache_lock on;
limit_cold zone=cold;
location /root/ {
    image_transform files;
    if ($arg_v) { expires 1h; }
    location /root/nested/ { }
    location /root/raw/ { image_transform off; }
}
location /alias/ { alias $TEST_NGINX_FILES/root/; image_transform files; }
location ~ ^/regex/(\w+)$ { alias $TEST_NGINX_FILES/root/$1.gif; image_transform files; }
location /try/ { try_files $uri $uri.gif /try/default.png =404; image_transform files; }
location /try-alias/ { alias $TEST_NGINX_FILES/root/; try_files $uri @other; image_transform files; }
location @other { try_files /try/default.png =404; image_transform files; }
location /break/ { rewrite ^/break/(\d+)/(.*) /root/$2?w=$1 break; image_transform files; }
location /last/ { rewrite ^/last/(\d+)/(.*) /alias/$2?w=$1 last; }
--- scenario
put($_, sample('chart.gif')) for 'root/a.gif', 'root/nested/a.gif', 'root/raw/a.gif', 'try/a.gif', 'root/a b+%写.gif';
put('try/default.png', sample('badge.png'));
is shape(get($_)), 'png 80x50', $_ for (map { "$_?w=80" } qw(/root/a.gif /root/nested/a.gif /alias/a.gif /regex/a
    /try/a.gif /try/a /try-alias/a.gif /root/a%20b+%25%E5%86%99.gif)), '/root/a.gif?w=80&v=1', '/break/80/a.gif', '/last/80/a.gif';
is shape(get("$_?w=80")), 'png 80x80', $_ for '/try/none', '/try-alias/none';
ok get('/root/raw/a.gif?w=80')->body eq sample('chart.gif');
await_active(0);
is scalar(cache_files()), 5, 'one entry for each file, by whichever URL';
is get("/root/$_")->status, 404, $_ for 'none.gif', 'a.gif/x', 'nested', 'x' x 300;
is get('/alias/')->status, 404;

=== a changed file shows at once, and a deleted one is 404
--- config
open_file_cache max=10 inactive=1m;
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; }
--- scenario
my $size = max map { length sample($_) } 'chart.gif', 'badge.png';
my $padded = sub { pack "a$size", sample($_[0]) };
my $path = put('a', $padded->('chart.gif'));
my @clients = map { get('/a?w=80') } 1, 2;
is join(', ', map { shape($_) . ' ' . $_->gate } @clients), 'png 80x50 PASSED, png 80x50 WARM';
like $clients[0]->header('Cache-Control'), qr/^max-age=2[345]\d{5}$/;
put('a', $padded->('badge.png'));
is shape(get('/a?w=80')), 'png 80x80', 'of the same size, and likely in the same second';
unlink $path;
is get('/a?w=80')->status, 404;

=== limits and disable_symlinks hold for files
--- config
root $TEST_NGINX_FILES;
proxy_cache c;
limit_cold zone=cold;
location / { image_transform files; }
location /small/ { alias $TEST_NGINX_FILES/; image_transform files; image_max_bytes 1k; }
location /strict/ { alias $TEST_NGINX_FILES/; image_transform files; disable_symlinks on from=$TEST_NGINX_FILES; }
--- scenario
symlink put('a.png', sample('badge.png')), "$ENV{TEST_NGINX_FILES}/link.png" or die $!;
put('cut.png', substr sample('badge.png'), 0, 5000);
system 'mkfifo', "$ENV{TEST_NGINX_FILES}/pipe.png";
is join(' ', map { get("/$_.png?w=8")->status } qw(link strict/link strict/a small/a cut pipe)), '200 403 200 413 422 404';
get('/no%0Aline');
is scalar(error_log('^line')), 0, 'a file name cannot start a line in the log';

=== a crowd gets one transform
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; image_transform files; }
--- scenario
put('a.jpg', sample('landscape.jpg'));
my @clients = crowd(50, '/a.jpg?w=900&fmt=webp');
is scalar(grep { shape($_) eq 'webp 900x600' } @clients), 50;
is scalar(grep { $_->header('X-Cache') eq 'MISS' } @clients), 1;
