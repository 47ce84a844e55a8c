# Three servers get the same generated requests and origin answers: nginx alone, nginx with the module loaded, and a
# gated one. They must send, fetch, log and store the same, but for "Differences from bare nginx" in docs/gate.md.
#
# STOCK_SEED chooses the mix, and STOCK_SIZE is its number of sequences, of eight requests for one URL each.
use strict;
use warnings;

use Coldgate::Mix;
use Coldgate::Setup;
use Coldgate::Twin;
use List::Util qw(any max);
use Test::More;

plan skip_all => 'this nginx cannot be without the module' unless $Coldgate::Setup::MODULE;

my ($seed, $size) = ($ENV{STOCK_SEED} // 1, $ENV{STOCK_SIZE} // 200);
srand $seed;
my @locations = map { draw_location($ENV{TEST_NGINX_ORIGIN}) } 1 .. 200;

srand;
Coldgate::Twin::start_origin();
my $load = "load_module $Coldgate::Setup::MODULE;";
my @servers = (start('bare', ''), start('idle', $load), start('gated', $load));
srand $seed + 1;

my (%seen, $failures);
for my $sequence (0 .. $size - 1) {
    my $number = $sequence % @locations;
    my @steps = map { draw_step($locations[$number], "$sequence.$_") } 1 .. 8;
    play($locations[$number], "/$number/$sequence", @steps) or $failures++;
    $_->remove($_->names) for @servers;
    last if ($failures // 0) >= 5;
}
ok !$failures, "seed $seed: the servers agree";
note join ', ', map { "$_ $seen{$_}" } sort keys %seen;
my @cases = qw(HIT MISS EXPIRED STALE REVALIDATED BYPASS 206 304 412 416 504 authorized jittered no-store withdrawn);
is join(' ', grep { !$seen{$_} } @cases), '', 'the mix has every case, and each difference that is allowed';
done_testing;

sub start {
    my ($name, $main) = @_;
    my ($origin, $is_gated) = ($ENV{TEST_NGINX_ORIGIN}, $name eq 'gated');
    my $gate = sub { $is_gated ? @_ : () };
    my $block = sub { "location $_[0] { " . join('', map { "$_; " } @_[1 .. $#_]) . "}\n" };
    my @blocks = map {
        my $it = $locations[$_];
        # Bare nginx is not told of the two cases that have no effect behind the gate.
        my @stale = grep { $is_gated || !/http_40[34]/ } @{ $it->{stale} };
        my @all = (@{ $it->{settings} }, "proxy_cache_key $it->{key}", @stale ? "proxy_cache_use_stale @stale" : (), $gate->(@{ $it->{gate} }));
        # An origin that stays silent is asked through a twin of the location that does not wait for long.
        ($block->("/$_/", @all), $block->("/silent/$_/", @all, 'proxy_read_timeout 10ms'));
    } 0 .. $#locations;
    return Coldgate::Twin->start($name, main => "$main thread_pool default threads=1;", http => <<"HTTP", server => <<"SERVER" . join '', @blocks);
proxy_cache_path cache keys_zone=c:32m use_temp_path=off inactive=1d;
@{[ $gate->('limit_cold_zone zone=cold:1m slots=64;') ]}
upstream pair { server $origin max_fails=0; server $origin max_fails=0 backup; }
map \$request_uri \$sequence { ~(?<last>\\d+)\$ \$last; }
map \$host \$origin { default $origin; }
map \$http_accept_language \$zone { default c; fr off; }
log_format all '\$status \$upstream_cache_status \$upstream_status \$upstream_addr';
HTTP
access_log access.log all;
proxy_cache c;
location = /page { return 200 "the page"; }
@{[ $block->('= /mirror', "proxy_pass http://$origin", 'proxy_cache off', 'proxy_set_header X-Via mirror',
    'proxy_ignore_headers X-Accel-Redirect', $gate->('limit_cold zone=cold')) ]}
@{[ $block->('@fallback', "proxy_pass http://$origin", 'proxy_cache_key fallback$sequence', 'proxy_set_header X-Via fallback',
    'proxy_pass_request_body off', 'proxy_set_header Content-Length ""', 'proxy_ignore_headers X-Accel-Redirect',
    $gate->('limit_cold zone=cold', 'limit_cold_share_authorized on')) ]}
SERVER
}

# False if the servers differ.
sub play {
    my ($location, $path, @steps) = @_;
    my ($before, @story) = ({});
    my $place = "in $path, with " . join '; ', @{ $location->{settings} }, $location->{key}, @{ $location->{stale} };
    for my $step (@steps) {
        if ($step->{ages}) {
            my $past = time - 1000;
            $_->expire($past, keys %$before) for @servers;
            $_->{expiry} = $past for values %$before;
        }
        my ($bare, $idle, $gated) = map {
            eval { $_->play(($step->{is_silent} ? '/silent' : '') . $path, $step) } // die "$_->{name} fails $place, after:\n", @story, "at $step->{method} @{ $step->{headers} }: $@";
        } @servers;
        push @story, ($step->{ages} ? 'aged, ' : '') . "$step->{method} @{ $step->{headers} } => "
            . join(' + ', map { $_->{fault} // "$_->{status} @{ $_->{headers} }" } @{ $bare->{fetches} }) . " => $bare->{log}";
        $seen{$_}++ for 'requests', $bare->{log} =~ /^(\d+)(?: ([A-Z]+))?/ ? ($1, $2 // ()) : (), ('fetches') x @{ $bare->{fetches} };

        round_expiries($bare, $idle, 0);
        my $agree = agree($bare, $idle, 'idle');
        my $is_alike = allow_differences($location, $step, $before, $bare, $gated);
        unless (agree($bare, $gated, 'gated') && $agree) {
            diag "$place, after:\n", @story;
            return 0;
        }
        last unless $is_alike;
        $before = $gated->{files};
    }
    return 1;
}

sub agree {
    my ($wanted, $got, $name) = (parts($_[0]), parts($_[1]), $_[2]);
    my @different = grep { $wanted->{$_} ne $got->{$_} } sort keys %$wanted;
    diag "$_ of bare nginx:\n$wanted->{$_}\n$_ of $name:\n$got->{$_}" =~ s/(.{200}).+/$1.../gr for @different;
    return !@different;
}

sub parts {
    my ($outcome) = @_;
    my $files = $outcome->{files};
    return {
        %$outcome{qw(head body log)},
        fetches => join("\n", map { $_->{request} } @{ $outcome->{fetches} }),
        files => join("\n", map { "$_ @{ $files->{$_} }{qw(expiry windows answer)}" } sort keys %$files),
    };
}

# The servers store a copy at different moments, and one may take a share off its lifetime. Returns how many it did.
sub round_expiries {
    my ($bare, $other, $share) = @_;
    my ($slack, $shortened) = (100, 0);
    for my $name (grep { $other->{files}{$_} } keys %{ $bare->{files} }) {
        my ($wanted, $file) = ($bare->{files}{$name}{expiry}, $other->{files}{$name});
        my $sooner = $wanted - $file->{expiry};
        $file->{expiry} = $wanted if $sooner >= -$slack && $sooner <= $slack + $share * max($wanted - time, 0);
        $shortened++ if $sooner > $slack;
    }
    return $shortened;
}

# Takes the documented differences out of the two outcomes. False if the caches can no longer be compared.
sub allow_differences {
    my ($location, $step, $before, $bare, $gated) = @_;
    my %last_try = map { ($_->{head} => $_) } @{ $bare->{fetches} };
    my @fetches = grep { $_->{via} ne 'mirror' } values %last_try;
    my @answers = grep { !$_->{fault} && !$_->{via} } @fetches;
    my $says = sub { my ($answer, $pattern) = @_; any { /^$pattern/ } @{ $answer->{headers} } };

    $seen{jittered}++ if round_expiries($bare, $gated, 0.1);

    if ((any { $_->{fault} } @fetches) && $gated->{head} =~ m{\AHTTP/1.1 [45].*^Cache-Control: no-store}ms) {
        $seen{'no-store'}++;
        $_->{head} =~ s/^(Cache-Control|Expires): .*\n//mg for $bare, $gated;
    }

    my $withdraws = sub {
        my ($answer) = @_;
        my $is_for_nginx = !$location->{ignores}{'Cache-Control'}
            && ($location->{ignores}{'X-Accel-Expires'} || !$says->($answer, 'X-Accel-Expires: [^0]'));
        $answer->{status} =~ /401|403|404|410/ || $answer->{status} < 400 && $is_for_nginx && $says->($answer, 'Cache-Control: .*(private|no-store)');
    };
    my $fallback_withdraws = any { $_->{via} && !$_->{fault} && ($_->{status} =~ /401|403|404|410/ || $says->($_, 'Cache-Control: .*(private|no-store)')) } @fetches;
    if ($fallback_withdraws || any { $withdraws->($_) } @answers) {
        my @gone = grep { !$gated->{files}{$_} && $before->{$_}{expiry} < time && $bare->{files}{$_} } keys %$before;
        $seen{withdrawn} += @gone;
        delete @{ $bare->{files} }{@gone};
        $_->remove(@gone) for @servers;
    }

    return 1 if $location->{sharing} || !$says->($step, 'Authorization');
    my @personal = grep { !$says->($_, 'Cache-Control: .*(public|s-maxage)') } @answers or return 1;
    $seen{authorized}++;
    # Of a response that is cut off, nginx gets more out if it stores it.
    my $is_cut = sub { !$_[0]{head} || $_[0]{head} =~ /^Content-Length: (\d+)/m && length $_[0]{body} < $1 };
    @$bare{qw(head body)} = @$gated{qw(head body)} if $step->{method} ne 'HEAD' && $is_cut->($bare) && $is_cut->($gated);
    # Such an answer may neither be stored nor renew a copy that does not say "public" itself.
    my $files = $gated->{files};
    my @suspect = grep { $files->{$_}{answer} !~ /public|s-maxage/ && $files->{$_}{expiry} > time } keys %$files;
    my @leaked = grep { !$before->{$_} || $before->{$_}{expiry} < time || $before->{$_}{answer} ne $files->{$_}{answer} } @suspect;
    $bare->{files} = { %$files };
    delete @{ $bare->{files} }{@leaked} if @personal == @fetches;
    return 0;
}
