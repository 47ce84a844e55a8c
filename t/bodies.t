# A request's body, where the module and not nginx decides when it is sent, or whether.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== an image is served whatever body comes with the GET, whole or not
--- config
proxy_cache c;
root $TEST_NGINX_FILES;
location /buffered/ { limit_cold zone=cold; image_transform files; }
location /streamed/ { limit_cold zone=cold; image_transform files; proxy_request_buffering off; }
location /proxied/ { proxy_pass http://$TEST_NGINX_ORIGIN; limit_cold zone=cold; image_transform on; proxy_request_buffering off; }
--- scenario
release(body => sample('landscape.jpg'));
for my $place (qw(buffered streamed proxied)) {
    put("$place/a.jpg", sample('landscape.jpg'));
    is shape(get("/$place/a.jpg?w=30", body => 'whole')), 'jpeg 30x20', $place;
    my $client = get("/$place/a.jpg?w=60", body => 'half', 'Content-Length' => 8, keep => 1);
    is shape($client), 'jpeg 60x40', "$place, with half a body";
    $client->more('rest');
    is get('/stub', after => $client)->status, 200, 'the connection is still good';
}
await_active(0);
is join('', map { $_->{body} } fetches()), '';
