# Every configuration in the manual, nginx-conf/ and packaging/, with only paths, ports and addresses changed.
# Each must pass "nginx -t" without a warning. The whole ones then serve requests.
use strict;
use warnings;

use Coldgate;
use File::Find qw(find);
use Test::More;

my $scratch = $Coldgate::Setup::SCRATCH;
my $key = Coldgate::Rig::put("$scratch/key", "736563726574:68656c6c6f\r\n");
my $credentials = Coldgate::Rig::put("$scratch/aws", "[default]\naws_access_key_id = a\naws_secret_access_key = b\n");
my $nowhere = '127.0.0.1:' . Coldgate::Setup::free_port();
@ENV{qw(AWS_SHARED_CREDENTIALS_FILE AWS_PROFILE AWS_ENDPOINT_URL_S3)} = ($credentials, 'default', "http://$nowhere");

sub slurp { join '', Coldgate::Rig::lines($_[0]) }

sub localised {
    my ($text, $caches) = @_;
    for ($text) {
        s{/var/cache/nginx/(\w+)}{$caches/$1_cache}g;
        s{127.0.0.1:9000|(?<=//)origin(?=/)}{$ENV{TEST_NGINX_ORIGIN}}g;
        s{\b[\w-]+\.internal:\d+}{$nowhere}g;
        s{127.0.0.53}{127.0.0.1:$ENV{TEST_NGINX_SPARE} ipv6=off};
        s{image_allow_host cdn.example.com\K}{ private};
        s{/etc/nginx/(image-key[-\d]*|purge-token)}{$key}g;
        s{/etc/nginx/aws-credentials}{$credentials endpoint=http://$nowhere};
        s{/srv/photos}{$ENV{TEST_NGINX_FILES}}g;
        s{listen \K8080}{127.0.0.1:$ENV{TEST_NGINX_SPARE}};
    }
    return $text;
}

# A file's configurations. In a page, a block with no language counts if a line ends as a directive does.
sub configurations {
    my ($path) = @_;
    my $text = slurp($path);
    return $text if $path =~ /\.conf$/;
    return map { s/^    //mgr } $text =~ /\.conf: \|\n((?:(?:    .*)?\n)+)/g if $path =~ /\.ya?ml$/;
    my @found;
    while ($text =~ /^ *```(\w*)\n(.*?)^ *```$/msg) {
        my ($language, $block) = ($1, $2);
        push @found, $block if $language eq 'nginx' || !$language && $block =~ /;\s*(#.*)?$/m;
    }
    return @found;
}

# Puts a fragment where it belongs, in a location that has all that it leaves out.
sub in_http {
    local ($_) = @_;
    return $1 if /^http \{\n(.*)^\}/ms;
    return $_ if /^server \{/m;
    my $lacks = sub { my $text = $_; join ' ', grep { $text !~ /^\s*\Q@{[ s! .*!!r ]}\E /m } @_ };
    my $rest = $lacks->('proxy_pass http://origin/;', 'proxy_cache images;', 'proxy_cache_lock on;', 'limit_cold zone=cold;', 'image_transform on;');
    s/^\s*\.\.\.$/$rest/m;
    my $http = $lacks->('proxy_cache_path /var/cache/nginx/images keys_zone=images:1m;', 'limit_cold_zone zone=cold:1m;');
    my $server = sub { "server { listen 8080; resolver 127.0.0.53; $_[0] }" };
    return "$http $_ " . $server->('') if /^(limit_cold_zone|proxy_cache_path|upstream|map|log_format|image_memory|image_threads) /m;
    return "$http " . $server->(/^location /m ? $_ : "location /img/ { $rest\n$_ }");
}

my @paths = glob '*.md';
find({ no_chdir => 1, wanted => sub { push @paths, $_ if -f && -T } }, qw(docs nginx-conf packaging));
my %served = ('README.md' => 'readme', 'packaging/kubernetes/coldgate.yaml' => 'kubernetes');
for my $path (sort grep { $_ ne 'nginx-conf/demo/nginx.conf' } @paths) {
    my @found = configurations($path);
    # command.t loads what "coldgate plan" prints.
    fail "$path has directives outside a configuration"
        if !@found && slurp($path) =~ s/^\$ coldgate plan.*?^```//msr =~ /^\s*(limit_cold|cold_|image_)\w* [^|`\n]*;$/m;
    for my $number (1 .. @found) {
        my $text = $found[ $number - 1 ];
        my ($main) = $text =~ /\A(.*?)^http \{/ms;
        my $http = localised(in_http($text), $scratch);
        my @command = Coldgate::Setup::configure($scratch, 'example', $http =~ s/^    access_log \S+;//mr,
            ($main // 'events {}') =~ s/^(load_module|pid|error_log) .*//mgr);
        is scalar(`@command -t -q 2>&1`) . $?, 0, "$path, configuration $number";
    }
    my $name = $served{$path} // ($path =~ m{^nginx-conf/([^/]+)\.conf$})[0] // next;
    my $text = localised(in_http($found[0]), $ENV{TEST_NGINX_SERVROOT});
    Coldgate::Rig::put("$scratch/$name.conf", $text =~ s/zone=\Kcold\b/$name/gr =~ s/^    access_log \S+;//mr);
}
is join(' ', map { m{([^/]+)\.conf$} } glob 'nginx-conf/*.conf'), 'cluster image-filter image-server images imgproxy keenpix next shield video',
    'each example has a block below, or in shield.t';
run_suite();

__DATA__

=== the README
--- http_config
include $TEST_NGINX_SCRATCH/readme.conf;
--- config
--- scenario
release(body => sample('landscape.jpg'));
my @request = ('/img/shoe.jpg?w=640', port => $ENV{TEST_NGINX_SPARE}, Accept => 'image/avif,image/webp');
is shape(get(@request)), 'avif 640x427' for 1, 2;
is join(' ', map { $_->path } fetches()), '/shoe.jpg';

=== the Kubernetes example
--- http_config
include $TEST_NGINX_SCRATCH/kubernetes.conf;
--- config
--- scenario
release(body => sample('landscape.jpg'));
is shape(get('/img/shoe.jpg?w=30', port => $ENV{TEST_NGINX_SPARE})), 'jpeg 30x20';
is join(' ', map { get($_, port => $ENV{TEST_NGINX_SPARE}, from => '127.0.0.2')->status } qw(/status /metrics /health)), '403 403 200';

=== "make run" serves the demo, and overwrites nobody's files
--- config
--- scenario
my @port = (port => $ENV{TEST_NGINX_SPARE});
local @ENV{qw(PORT NGINX_BINARY COLDGATE COLDGATE_MODULE IMAGES ORIGIN)} =
    ($port[1], $ENV{TEST_NGINX_BINARY}, $Coldgate::Setup::COMMAND, $Coldgate::Setup::MODULE, '', '');
my $mine = put('site/nginx.conf', 'mine');
like `RUN_DIR=$ENV{TEST_NGINX_FILES}/site scripts/run.sh 2>&1`, qr/give another RUN_DIR/;
is join('', lines($mine)), 'mine';

local $ENV{RUN_DIR} = "$ENV{TEST_NGINX_FILES}/run";
my $pid = open my $said, '-|', 'scripts/run.sh' or die $!;
eval {
    like scalar(<$said>), qr{http://127.0.0.1:$port[1]/};
    until_true('nginx to listen', sub { pause(0.05); IO::Socket::INET->new("127.0.0.1:$port[1]") });
    is join(' ', map { get($_, @port)->status } qw(/ /list/ /status /metrics /health)), '200 200 200 200 200';
    is shape(get("/$_/landscape.jpg?w=30", @port)), 'jpeg 30x20' for qw(img burst);
    1;
} or fail $@;
kill TERM => $pid;
close $said;

=== images.conf
--- http_config
include $TEST_NGINX_SCRATCH/images.conf;
--- config
--- scenario
release(body => sample('landscape.jpg'));
is shape(get("/img/shoe.jpg?w=$_", port => $ENV{TEST_NGINX_SPARE})), "jpeg ${_}x" . $_ * 2 / 3 for 30, 60, 90, 120, 30;
is scalar(fetches()), 1;
get("/img/$_.jpg?w=30", port => $ENV{TEST_NGINX_SPARE}) for 1 .. 9;
cmp_ok connections(), '<=', 3, 'sources come over kept connections';

=== cluster.conf, with both its stores down
--- http_config
include $TEST_NGINX_SCRATCH/cluster.conf;
--- config
--- scenario
release(body => sample('landscape.jpg'));
is shape(get('/img/shoe.jpg?w=30', port => $ENV{TEST_NGINX_SPARE})), 'jpeg 30x20';
like get('/health', port => $ENV{TEST_NGINX_SPARE})->body, qr/valkey_lease_failing.*s3_read_failing/;

=== the operators' locations, and X-Priority
--- http_config
include $TEST_NGINX_SCRATCH/images.conf;
--- config
--- scenario
my @port = (port => $ENV{TEST_NGINX_SPARE});
is join(' ', map { get($_, @port)->status } qw(/status /metrics /health)), '200 200 200';
is join(' ', map { get($_, @port, from => '127.0.0.2')->status } qw(/status /metrics /health)), '403 403 200';
for my $file (glob 'nginx-conf/*.conf nginx-conf/demo/*.conf') {
    my @lines = lines($file);
    my @handlers = grep { /cold_(status|metrics);/ } @lines;
    ok @handlers >= 2 && !grep({ !/allow 127.0.0.1; allow ::1; deny all;/ } @handlers), "$file answers loopback only";
    is join('', grep { /limit_cold zone/ && !/priority=\$http_x_priority/ } @lines), '';
}

=== image-server.conf
--- http_config
include $TEST_NGINX_SCRATCH/image-server.conf;
--- config
--- scenario
origin(sub { $_->answer(body => $_->header('Accept') . $_->header('DPR'), Vary => 'Accept, DPR') });
my %expected = (
    'image/avif,image/webp,image/apng,*/*;q=0.8' => 'image/avif,image/webp,*/*',
    'image/webp,image/avif;q=0.9,image/png' => 'image/avif,image/webp,*/*',
    'image/avif;q=0,image/webp' => 'image/webp,*/*',
    'image/webp,*/*' => 'image/webp,*/*',
    'image/png,image/*;q=0.8' => '*/*',
);
for my $accept (sort keys %expected) {
    my $client = get('/a.jpg?w=9', port => $ENV{TEST_NGINX_SPARE}, Accept => $accept, DPR => 2, Authorization => 'x');
    is $client->body . ' ' . $client->header('Vary'), "$expected{$accept} Accept, DPR";
    await_active(0);
}
is scalar(fetches()), 3;

=== video.conf
--- http_config
include $TEST_NGINX_SCRATCH/video.conf;
--- config
--- scenario
my $file = pack 'N*', 1 .. 600_000;
origin(sub { $_->answer_range($_->path =~ /m3u8/ ? '#EXTM3U' : $file) });
my @port = (port => $ENV{TEST_NGINX_SPARE});
is scalar(grep { $_->body eq $file } crowd(8, '/1.ts', @port)), 8;
is scalar(fetches('/1.ts')), 3;
is tally(body => crowd(8, '/live.m3u8', @port)), '#EXTM3U x8';
is scalar(fetches('/live.m3u8')), 1;

=== keenpix.conf
--- http_config
include $TEST_NGINX_SCRATCH/keenpix.conf;
--- config
--- scenario
resolver(sub { ['127.0.0.1'] });
release(body => sample('landscape.jpg'));
my ($source, @port) = ("http://cdn.example.com:$ENV{TEST_NGINX_ORIGIN_PORT}/shoe.jpg", port => $ENV{TEST_NGINX_SPARE});
my $signed = sub { 'sig=' . signature('736563726574:68656c6c6f', "$source\n$_[0]") };
my $sig = $signed->('kid=1&project=shop&w=90');
is shape(get($_, @port)), 'jpeg 90x60', $_ for "/img/$source?project=shop&w=90&kid=1&$sig",
    '/img/' . uri_escape($source) . "?project=shop&w=90&kid=1&$sig", "/p/shop/img/$source?w=90&kid=1&$sig",
    "/img?url=$source&w=90&kid=1&" . $signed->("kid=1&url=$source&w=90");
is get("/img/$source?project=shop&w=91&kid=1&$sig", @port)->status, 403;
is get('/health/live', @port)->status . fetches('/shoe.jpg'), 2001;

=== next.conf
--- http_config
include $TEST_NGINX_SCRATCH/next.conf;
--- config
--- scenario
resolver(sub { ['127.0.0.1'] });
release(body => sample('landscape.jpg'));
my @browser = (port => $ENV{TEST_NGINX_SPARE}, Accept => 'image/webp');
is shape(get('/_next/image?url=' . uri_escape($_) . '&w=96&q=75', @browser)), 'webp 96x64', $_
    for '/_next/static/media/shoe.1a2b.jpg', "http://cdn.example.com:$ENV{TEST_NGINX_ORIGIN_PORT}/far.jpg?v=2";
is get('/_next/image?url=/a.jpg&w=97&q=75', @browser)->status, 400;
get('/about', @browser);
is join(' ', map { $_->path } fetches()), '/_next/static/media/shoe.1a2b.jpg /far.jpg?v=2 /about';

=== imgproxy.conf
--- http_config
include $TEST_NGINX_SCRATCH/imgproxy.conf;
--- config
--- scenario
resolver(sub { ['127.0.0.1'] });
release(body => sample('landscape.jpg'));
my $signed = sub { get('/' . signature('secret', "hello$_[0]") . $_[0], port => $ENV{TEST_NGINX_SPARE}) };
my $source = "http://cdn.example.com:$ENV{TEST_NGINX_ORIGIN_PORT}/far.jpg";
is shape($signed->("/rs:fill:30:30/plain/$source\@webp")), 'webp 30x30';
is shape($signed->('/rs:fit:30:30/' . encode_base64url($source) . '.png')), 'png 30x20';
is shape($signed->($_)), 'jpeg 60x40', $_ for '/w:60/plain/near.jpg', '/w:60/plain/local:///near.jpg', '/w:60/cb:2/plain/near.jpg';
like $signed->('/pixelate:4/plain/near.jpg')->body, qr/pixelate/;
is get('/insecure/w:60/plain/near.jpg', port => $ENV{TEST_NGINX_SPARE})->status, 403;
is join(' ', map { $_->path } fetches()), '/far.jpg /near.jpg /near.jpg';

=== image-filter.conf
--- http_config
include $TEST_NGINX_SCRATCH/image-filter.conf;
--- config
--- scenario
put('a b.jpg', sample('landscape.jpg'));
release(body => sample('landscape.jpg'));
my %shapes = ('/resize/60x-/a%20b.jpg' => '60x40', '/resize/-x20/a%20b.jpg?w=9' => '30x20', '/resize/60x60/a%20b.jpg' => '60x40',
    '/crop/60x60/a%20b.jpg' => '60x60', '/thumb/a.jpg' => '100x150');
is shape(get($_, port => $ENV{TEST_NGINX_SPARE})), "jpeg $shapes{$_}", $_ for sort keys %shapes;
