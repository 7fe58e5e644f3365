//! A job's events as a live bar per stage on a terminal, and as plain lines in a pipe.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressState, ProgressStyle};
use offcut::report::{Event, Observer, Stage, counted, duration, thousands};
use parking_lot::Mutex;

use super::console::Console;

/// How often a pipe hears of a stage that is still going.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Progress {
    console: Console,
    /// Whether rows go to a destination, or are only read.
    copies: bool,
    bars: MultiProgress,
    stages: Mutex<HashMap<Stage, Running>>,
}

struct Running {
    started: Instant,
    last_line: Instant,
    done: u64,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(console: Console, copies: bool) -> Self {
        Self { console, copies, bars: MultiProgress::new(), stages: Mutex::default() }
    }

    /// Takes the bars off the screen.
    pub fn clear(&self) {
        self.stages.lock().drain().filter_map(|(_, running)| running.bar).for_each(|bar| bar.finish_and_clear());
    }

    fn name(&self, stage: Stage) -> &'static str {
        match stage {
            Stage::Connect => "connect",
            Stage::Size => "size",
            Stage::Select => "select",
            Stage::Copy if self.copies => "copy",
            Stage::Copy => "read",
            Stage::Finish => "finish",
            Stage::Verify => "verify",
        }
    }

    fn style(&self, stage: Stage, detail: &str) -> ProgressStyle {
        let template = format!("{{spinner:.cyan}} {:8}{}", self.name(stage), detail.replace("{unit}", unit(stage)));
        let style = ProgressStyle::with_template(&template).expect("the templates are fixed");
        style.with_key("rate", move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = out.write_str(&rate(stage, state.pos(), state.elapsed()));
        })
    }

    fn say(&self, line: &str) {
        self.bars.suspend(|| self.console.say(line));
    }

    fn start(&self, stage: Stage) -> Running {
        let bar = self.console.live.then(|| {
            let bar = self.bars.add(ProgressBar::no_length().with_style(self.style(stage, "{elapsed:.dim}")));
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
        Running { started: Instant::now(), last_line: Instant::now(), done: 0, bar }
    }

    fn advance(&self, stage: Stage, running: &mut Running, done: u64, total: Option<u64>) {
        // Threads report side by side, so counts may arrive out of order.
        let (before, done) = (running.done, done.max(running.done));
        running.done = done;
        let total = total.map(|total| total.max(done));
        if let Some(bar) = &running.bar {
            if total.is_some() && bar.length().is_none() {
                bar.set_style(
                    self.style(stage, "{bar:24.cyan/dim} {human_pos}/{human_len} {unit}s  {rate}  {eta} left"),
                );
            } else if before == 0 && bar.length().is_none() {
                bar.set_style(self.style(stage, "{human_pos} {unit}s  {rate}  {elapsed:.dim}"));
            }
            total.inspect(|&total| bar.set_length(total));
            bar.set_position(done);
        } else if running.last_line.elapsed() >= LINE_INTERVAL {
            running.last_line = Instant::now();
            let rate = rate(stage, done, running.started.elapsed());
            let of = total.map(|total| format!(" of about {}", thousands(total))).unwrap_or_default();
            self.say(&format!("{}: {}{of}, {rate}", self.name(stage), counted(done, unit(stage))));
        }
    }

    fn finish(&self, stage: Stage, running: Running) {
        if let Some(bar) = running.bar {
            bar.finish_and_clear();
            self.bars.remove(&bar);
        }
        let done = if running.done == 0 { "done".to_owned() } else { counted(running.done, unit(stage)) };
        self.say(&format!("{}: {done} in {}", self.name(stage), duration(running.started.elapsed().as_secs_f64())));
    }
}

impl offcut::Prompt for Progress {
    fn password(&self, login: &str) -> Option<String> {
        let question = format!("Password for {}: ", offcut::report::printable(login));
        self.bars.suspend(|| rpassword::prompt_password(question)).ok()
    }
}

impl Observer for Progress {
    fn event(&self, event: &Event) {
        if self.console.quiet {
            return;
        }
        let mut stages = self.stages.lock();
        match *event {
            Event::Started { stage } => {
                // A restarted job connects again, and never finishes the stages of its previous attempt.
                if stage == Stage::Connect {
                    for bar in std::mem::take(&mut *stages).into_values().filter_map(|running| running.bar) {
                        bar.finish_and_clear();
                        self.bars.remove(&bar);
                    }
                }
                stages.entry(stage).or_insert_with(|| self.start(stage));
            }
            Event::Progress { stage, done, total } => {
                if let Some(running) = stages.get_mut(&stage) {
                    self.advance(stage, running, done, total);
                }
            }
            Event::Finished { stage } => {
                if let Some(running) = stages.remove(&stage) {
                    self.finish(stage, running);
                }
            }
            Event::Table { ref name, rows } if self.console.verbose => {
                self.say(&format!("  {}: {}", offcut::report::printable(name), counted(rows, "row")));
            }
            Event::Table { .. } => {}
            Event::Note { ref text } => self.say(&format!("note: {text}")),
        }
    }
}

fn unit(stage: Stage) -> &'static str {
    if stage == Stage::Verify { "link" } else { "row" }
}

fn rate(stage: Stage, done: u64, elapsed: Duration) -> String {
    format!("{} {}s/s", thousands((done as f64 / elapsed.as_secs_f64().max(0.001)) as u64), unit(stage))
}
