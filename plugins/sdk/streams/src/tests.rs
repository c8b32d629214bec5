use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn lines(limit: usize, pieces: &[&[u8]]) -> Vec<Option<Vec<u8>>> {
    let mut found = Vec::new();
    let mut lines = Lines::new(limit);
    for piece in pieces {
        lines.feed(piece, |line| found.push(line.ok().map(<[u8]>::to_vec)));
    }
    lines.finish(|line| found.push(Some(line.to_vec())));
    found
}

fn events(pieces: &[&[u8]]) -> Vec<Option<String>> {
    let mut found = Vec::new();
    let mut sse = Sse::new(32);
    for piece in pieces {
        sse.feed(piece, |data| found.push(data.ok().map(|data| String::from_utf8_lossy(data).into_owned())));
    }
    found
}

#[test]
fn every_kind_of_escape_sequence_is_removed() {
    let styled =
        "\x1b[1;31mred\x1b[0m \x1b]8;;http://x\x1b\\link\x1b]8;;\x07 \x1b(B\x1b7日本\x1bP+q544e\x1b\\\x1b[?25h\n";
    assert_eq!(strip_ansi(styled.as_bytes()), "red link 日本\n");
}

#[test]
fn a_broken_sequence_does_not_swallow_the_text_after_it() {
    assert_eq!(strip_ansi("a\x1b]0;title\nb\x1b[1é\x1b\nc".as_bytes()), "a\nbé\nc");
}

#[test]
fn a_line_past_the_limit_is_reported_once_and_later_lines_survive() {
    let found = lines(4, &[b"ab\r\nabc", b"defg", b"hi\nlast"]);
    assert_eq!(found, [Some(b"ab".to_vec()), None, Some(b"last".to_vec())]);
}

#[test]
fn sse_line_ends_comments_and_a_split_crlf_give_the_same_events() {
    let expected = [Some("a\nb".to_owned()), Some("c".to_owned())];
    assert_eq!(events(&[b"\xef\xbb\xbfdata: a\ndata:b\n\n: ping\n\nevent: x\ndata: c\n\n"]), expected);
    assert_eq!(events(&[b"data: a\r", b"\ndata: b\r\n\r", b"\ndata: c\r\n\r"]), expected);
    assert_eq!(events(&[b"data: a\rdata: b\r\r: ping\rdata: c\r\r"]), expected);
}

#[test]
fn an_sse_event_of_many_short_lines_is_bounded() {
    assert!(events(&[&b"data: 0123456789\n".repeat(9)]).contains(&None));
}

#[test]
fn sse_errors_and_stray_lines_are_given_and_unknown_fields_are_not() {
    let expected = [
        SseEvent::Data { name: b"error", data: b"a" },
        SseEvent::Data { name: b"", data: b"b" },
        SseEvent::Error(b"c"),
        SseEvent::Error(b""),
        SseEvent::Stray(b"{\n \"d\": 1\n}"),
    ];
    let stream =
        b"event: error\ndata: a\n\nid: 1\nx-y: z\n \ndata: b\n\nerror: c\n\nevent: error\n\n{\n \"d\": 1\n}\n\n";
    let mut expected = expected.into_iter();
    Sse::new(32).feed_events(stream, |event| assert_eq!(event.ok(), expected.next()));
    assert_eq!(expected.next(), None);
}

fn awkward_bytes() -> impl Strategy<Value = Vec<u8>> {
    let alphabet = "\x1b\x1b[[]P\\\x07;1m(\r\n\na日é😀".bytes().chain([0xff]).collect::<Vec<_>>();
    prop::collection::vec(prop::sample::select(alphabet), 0..60)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn plain_text_is_the_same_however_the_bytes_are_cut(bytes in awkward_bytes(), size in 1..9usize) {
        let (mut stripper, mut decoder, mut text) = (AnsiStripper::default(), TextDecoder::default(), String::new());
        for piece in bytes.chunks(size) {
            let mut plain = Vec::new();
            stripper.feed(piece, &mut plain);
            text += &decoder.feed(plain);
        }
        text += &decoder.finish();
        prop_assert!(!text.contains('\x1b'));
        prop_assert_eq!(text, strip_ansi(&bytes));
    }

    #[test]
    fn lines_are_the_same_however_the_bytes_are_cut(bytes in awkward_bytes(), size in 1..9usize) {
        prop_assert_eq!(lines(6, &bytes.chunks(size).collect::<Vec<_>>()), lines(6, &[&bytes]));
    }
}
