package Coldgate;

# Test::Nginx with three workers, a cache, and a "--- scenario" section: Perl that drives several clients and
# the origin by hand (Coldgate::Rig) while nginx runs. Every block fails on a crash or an alert.
#
# Unless a block has its own, it gets "limit_cold_zone zone=cold:1m" with its "--- zone" parameters, and a
# cache named "c". In configuration, $TEST_NGINX_ORIGIN is the mock origin's address, $TEST_NGINX_SPARE a free
# port, and $TEST_NGINX_FILES an empty directory.

use strict;
use warnings;

use Coldgate::Setup;
use Exporter qw(import);
use Test::Nginx::Socket;
use Coldgate::Rig;

our @EXPORT = qw(run_suite);

sub run_suite {
    workers(3);
    master_on();
    worker_connections(1024);
    log_level('info');
    no_root_location();
    no_long_string();
    no_shuffle();
    add_block_preprocessor(\&complete);
    add_response_body_check(\&play);
    # Test::Nginx only warns of alerts, even of those that a block expects. `play` fails on the others.
    local $SIG{__WARN__} = sub { warn @_ unless $_[0] =~ /^WARNING: .*\[(alert|crit)\]/ };
    run_tests();
    Test::More::done_testing();
}

sub complete {
    my ($block) = @_;
    my $root = $ENV{TEST_NGINX_SERVROOT};
    my $zone = $block->zone // 'slots=2 queue=4 wait=5s';
    chomp $zone;
    $block->set_value(http_config => <<"END" . ($block->http_config // ''));
proxy_cache_path $root/c_cache keys_zone=c:1m use_temp_path=off;
limit_cold_zone zone=cold:1m $zone;
log_format cold '\$request_uri \$status \$limit_cold_status';
END
    my $http2 = Coldgate::Setup::version() >= 1.025001 ? '; http2 on' : ' http2';
    $block->set_value(config => <<"END" . $block->config);
listen 127.0.0.1:$ENV{TEST_NGINX_HTTP2}$http2;
access_log $root/logs/cold.log cold;
add_header X-Gate \$limit_cold_status always;
add_header X-Wait \$limit_cold_wait always;
add_header X-Cache \$upstream_cache_status always;
add_header X-Worker \$pid always;
location = /stub { stub_status; access_log off; }
END
    $block->set_value(request => 'GET /stub') unless defined $block->request;
}

sub play {
    my ($block) = @_;
    Test::More::subtest($block->name => sub {
        Coldgate::Rig::play($block->scenario // '');
        my $expected = $block->expected_alert;
        my @alarms = grep { /\[(alert|crit|emerg)\]|panicked/ && !($expected && /$expected/) } error_log();
        is("@alarms", '', 'no alert');
    });
}

1;
