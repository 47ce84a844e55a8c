package Coldgate::Mix;

# Draws locations, requests and origin answers for t/stock.t, from Perl's seeded generator.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT = qw(draw_location draw_step);

my @DATES = ('Mon, 01 Jan 2001 00:00:00 GMT', 'Tue, 01 Jan 2002 00:00:00 GMT');
my @TAGS = ('"a"', '"b"', 'W/"a"');

sub pick { $_[rand @_] }
sub chance { rand() < $_[0] }
sub maybe { chance(shift) ? pick(@_) : () }

# Its `settings` hold for all three servers, and its `gate` for one. `stale` is what proxy_cache_use_stale names.
sub draw_location {
    my ($origin) = @_;
    my %is = map { $_->[0] => chance($_->[1]) }
        [sliced => .15], [posted => .2], [headed => .15], [pair => .25], [intercepting => .3], [mirrored => .1],
        [sharing => .4], [streamed => .15];
    my $key = join '', '$sequence', $is{sliced} ? '$slice_range' : (), $is{posted} || $is{headed} ? '$request_method' : (),
        $is{posted} ? '$request_body' : ();
    my @ignored = grep { chance(.08) } qw(Cache-Control Expires Set-Cookie Vary X-Accel-Expires X-Accel-Redirect);
    my @settings = (
        'proxy_pass http://' . ($is{pair} ? 'pair' : pick($origin, $origin, '$origin')),
        $is{pair} ? maybe(.8, 'proxy_next_upstream error timeout invalid_header http_403 http_404 http_500 http_503') : (),
        maybe(.1, 'proxy_cache off', 'proxy_cache $zone'),
        maybe(.5, 'proxy_cache_lock on'),
        maybe(.6, 'proxy_cache_revalidate on'),
        maybe(.6, map { "proxy_cache_valid $_ 3h" } 'any', '200 206', '200 206 404 500 502 504'),
        maybe(.1, 'proxy_cache_min_uses 2', 'proxy_cache_min_uses 3'),
        maybe(.3, 'proxy_cache_bypass $cookie_fresh $http_cache_control'),
        maybe(.3, 'proxy_no_cache $http_pragma $upstream_http_x_secret'),
        maybe(.15, 'proxy_cache_max_range_offset 0', 'proxy_cache_max_range_offset 10'),
        maybe(.15, 'proxy_force_ranges on'),
        maybe(.08, 'proxy_buffering off'),
        maybe(.3, 'proxy_http_version 1.1'),
        maybe(.2, 'expires max', 'add_header Cache-Control max-age=77 always'),
        @ignored ? "proxy_ignore_headers @ignored" : (),
        $is{posted} ? 'proxy_cache_methods POST' : (),
        $is{headed} ? 'proxy_cache_convert_head off' : (),
        # Bare nginx refreshes a slice without its range, and can hang if an unbuffered body meets a subrequest or a thread.
        $is{sliced} ? 'slice 16; proxy_set_header Range $slice_range'
            : $is{streamed} ? 'proxy_request_buffering off' : maybe(.6, 'proxy_cache_background_update on'),
        # A thread would race with the mirror, whose request ends with the client's.
        $is{mirrored} ? 'mirror /mirror' : $is{streamed} ? () : maybe(.1, 'aio threads'),
        $is{intercepting} ? 'proxy_intercept_errors on' : (),
        # Not for 412: bare nginx crashes if that follows a revalidation.
        maybe($is{intercepting} ? 1 : .2, map { "error_page 401 404 416 500 502 $_" } '/page', '=200 /page', '= @fallback'),
    );
    return {
        %is, key => $key, settings => \@settings, ignores => { map { $_ => 1 } @ignored },
        stale => [chance(.7) ? grep { chance(.5) } qw(error timeout invalid_header updating http_500 http_503 http_429 http_403 http_404) : ()],
        gate => ['limit_cold zone=cold', $is{sharing} ? 'limit_cold_share_authorized on' : ()],
    };
}

# One request, and what the origin says to the fetches that it causes. `ages` has all copies expire first.
sub draw_step {
    my ($location, $number) = @_;
    my $is_silent = chance(.01);
    my @answers = map { draw_answer($location, "$number.$_") } 1 .. 3;
    $answers[1] = $answers[0] if chance($location->{sliced} ? .8 : .2);
    @answers[0, 1] = ({ fault => 'silence' }) x 2 if $is_silent;
    return { ages => chance(.45), is_silent => $is_silent, fallback => pop @answers, answers => \@answers, draw_request() };
}

sub draw_request {
    my $method = pick(('GET') x 14, ('HEAD') x 3, qw(POST POST), pick(qw(PUT DELETE OPTIONS PATCH)));
    my $version = chance(.1) ? '1.0' : '1.1';
    my @headers = (
        maybe(.25, map { "Range: $_" } qw(bytes=0-4 bytes=12- bytes=-3 bytes=14-20 bytes=99999- lines=1-2), 'bytes=0-1,20-22'),
        maybe(.08, map { "If-Range: $_" } @TAGS, @DATES),
        maybe(.12, map { "If-None-Match: $_" } @TAGS, '*'),
        maybe(.08, map { "If-Modified-Since: $_" } @DATES),
        maybe(.05, map { "If-Match: $_" } @TAGS, '*'),
        maybe(.03, map { "If-Unmodified-Since: $_" } @DATES),
        maybe(.08, map { "Cache-Control: $_" } qw(no-cache max-age=0 only-if-cached)),
        maybe(.05, 'Pragma: no-cache'),
        maybe(.15, 'Cookie: id=1', 'Cookie: fresh=1'),
        maybe(.3, 'Accept-Language: de', 'Accept-Language: fr'),
        maybe(.06, 'Authorization: Bearer ann'),
    );
    my $body = chance($method =~ /^P/ ? .9 : .06) ? pick('one', 'one', 'two', '', 'x' x 20_000) : undef;
    if (defined $body && $version eq '1.1' && chance(.3)) {
        push @headers, 'Transfer-Encoding: chunked';
        $body = (length $body ? sprintf "%x\r\n%s\r\n", length $body, $body : '') . "0\r\n\r\n";
    } elsif (defined $body) {
        push @headers, 'Content-Length: ' . length $body;
    }
    return (method => $method, version => $version, headers => \@headers, body => $body // '', is_late => chance(.4));
}

sub draw_answer {
    my ($location, $name) = @_;
    return { fault => pick(qw(close garbage)) } if chance(.08);
    my @directives = (
        maybe(.65, qw(max-age=10000 max-age=10000 max-age=20000 s-maxage=30000 max-age=0 max-age=soon)),
        maybe(.15, 'public'),
        maybe(.1, qw(private no-store no-cache)),
        maybe(.1, qw(must-revalidate proxy-revalidate)),
        maybe(.2, qw(stale-while-revalidate=90000 stale-while-revalidate=5)),
        maybe(.2, qw(stale-if-error=90000 stale-if-error=5)),
    );
    my @headers = (
        maybe(.1, map { "X-Accel-Expires: $_" } qw(0 40000 40000 @1000000000)),
        chance(.2) ? map { "Cache-Control: $_" } @directives : @directives ? 'Cache-Control: ' . join(', ', @directives) : (),
        maybe(.12, map { "Expires: $_" } 0, $DATES[0], 'Thu, 01 Jan 2099 00:00:00 GMT'),
        maybe(.6, map { "ETag: $_" } @TAGS),
        maybe(.5, map { "Last-Modified: $_" } @DATES),
        maybe(.7, 'Accept-Ranges: bytes'),
        maybe(.15, 'Vary: Accept-Language', 'Vary: Accept-Language, Cookie', 'Vary: *'),
        maybe(.05, 'Set-Cookie: id=2'),
        maybe(.05, 'X-Secret: 1'),
        maybe(.03, 'X-Accel-Redirect: /page', 'X-Accel-Redirect: @fallback'),
        maybe(.04, 'X-Accel-Buffering: no', 'X-Accel-Buffering: yes', 'X-Accel-Charset: utf-8'),
    );
    my $length = pick(0, 1, 40, 40, 40, $location->{sliced} ? 48 : 70_000);
    return {
        status => chance(.7) ? 200 : pick(204, 301, 302, 304, 400, 401, 403, 404, 404, 410, 429, 500, 500, 502, 503, 504),
        headers => \@headers,
        body => substr("$name;" x $length, 0, $length),
        framing => pick(qw(length length length chunks close)),
        is_cut => chance(.05),
        heeds_conditions => chance(.6),
        heeds_ranges => chance(.9),
    };
}

1;
