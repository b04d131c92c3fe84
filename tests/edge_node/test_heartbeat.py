from edge_node.heartbeat import Heartbeat


def beats_in_a_day(small_news=lambda _: 0, wall_s=lambda t: t):
    heartbeat = Heartbeat(900)
    return [
        t
        for t in range(0, 86400, 30)
        if heartbeat.beats(0, small_news(t), now_s=t, wall_s=wall_s(t), elapsed_s=t)
    ]


def test_a_quiet_node_reports_once_an_interval():
    assert beats_in_a_day() == list(range(0, 86400, 900))


def test_flickering_small_news_cannot_spend_the_uplink():
    assert 96 < len(beats_in_a_day(small_news=lambda t: t)) <= 3 * 96 + 20


def test_a_clock_jump_renews_the_status_once_and_stops_no_later_ones():
    beats = beats_in_a_day(wall_s=lambda t: t - 1e7 * (t >= 300))
    assert beats == [0, *range(300, 86400, 900)]
