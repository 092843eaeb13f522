//! The table's rows. A figure that misses its goal says so.

pub fn heading() {
    println!("\n| Work | Compared with | Theirs | Ours | Ratio | Goal |");
    println!("|---|---|---|---|---|---|");
}

/// Two times in milliseconds, and the most that their ratio may be.
pub fn row(work: &str, other: &str, [theirs, ours]: [f64; 2], goal: Option<f64>) {
    let ratio = ours / theirs;
    let goal = verdict(ratio, goal, "");
    println!("| {work} | {other} | {theirs:.2} ms | {ours:.2} ms | {ratio:.3} | {goal} |");
}

pub fn memory_row(work: &str, megabytes: f64, goal: Option<f64>) {
    let goal = verdict(megabytes, goal, " MB");
    println!("| peak memory: {work} | | | {megabytes:.1} MB | | {goal} |");
}

pub fn count_row(work: &str, count: usize, goal: usize) {
    let goal = verdict(count as f64, Some(goal as f64), "");
    println!("| {work} | | | {count} | | {goal} |");
}

fn verdict(figure: f64, goal: Option<f64>, unit: &str) -> String {
    match goal {
        Some(goal) if figure > goal => format!("{goal}{unit}: **missed**"),
        Some(goal) => format!("{goal}{unit}"),
        None => String::new(),
    }
}
