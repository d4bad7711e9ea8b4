#[test]
fn computes() {
    assert_eq!(sample::compute(3), 1124);
}

#[test]
#[should_panic = "on purpose"]
fn panics() {
    panic!("on purpose");
}
