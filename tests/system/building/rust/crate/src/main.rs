#[inline(never)]
fn fails(index: usize) -> u64 {
    std::hint::black_box([1, 2, 3])[index]
}

fn main() {
    println!("computed {}", sample::compute(3));
    println!("{}", fails(std::env::args().count()));
}
