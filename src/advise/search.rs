//! The search for the percentage at which a subset has a given weight.
//!
//! Weight grows with the percentage, and ever more slowly, as picks come to share parents. So a line through the
//! last two trials falls a little short of the goal, and the search can climb without overshooting and having to
//! throw work away. Where it does overshoot, as in small tables, it closes in from both sides.

use crate::error::Result;
use crate::select::Trials;

/// A trial this near the goal ends the search.
const NEAR_ENOUGH: f64 = 0.025;
const MOST_TRIALS: usize = 30;

#[derive(Debug, Clone)]
pub struct Trial {
    pub percent: f64,
    /// By table.
    pub rows: Vec<u64>,
    pub weight: f64,
}

impl Trial {
    /// How far it is from the goal, as a share of the goal.
    pub fn miss(&self, goal: f64) -> f64 {
        (self.weight / goal - 1.0).abs()
    }
}

/// To three significant digits, so that the config is pleasant to read.
fn rounded(percent: f64) -> f64 {
    format!("{:.2e}", percent.clamp(1e-7, 100.0)).parse().unwrap_or(percent)
}

/// One trial. `weights` is the weight of one row of each table.
pub fn run_trial(trials: &mut Trials<'_>, weights: &[f64], percent: f64) -> Result<Trial> {
    let (rows, picks) = trials.rows_at(percent)?;
    // A run that picks nothing is refused, whatever its whole tables weigh.
    let weight = rows.iter().zip(weights).filter(|_| picks).map(|(rows, weight)| *rows as f64 * weight).sum();
    Ok(Trial { percent, rows, weight })
}

/// The trial nearest the goal, starting from `percent`. `base` is an accepted trial at 0%, if one was made.
pub fn search(
    trials: &mut Trials<'_>,
    weights: &[f64],
    goal: f64,
    mut percent: f64,
    base: Option<Trial>,
) -> Result<Trial> {
    let origin = (0.0, base.as_ref().map_or(0.0, |base| base.weight));
    // Percentages with their weights: the two highest below the goal, and the lowest above it.
    let (mut earlier, mut below, mut above) = (origin, origin, None);
    let mut best = base;
    for number in 1.. {
        percent = rounded(percent);
        let trial = run_trial(trials, weights, percent)?;
        let weight = trial.weight;
        if weight < goal {
            trials.accept();
            (earlier, below) = (below, (percent, weight));
        } else {
            above = Some((percent, weight));
        }
        let nearest =
            best.take().filter(|best| weight == 0.0 || (best.weight > 0.0 && best.miss(goal) <= trial.miss(goal)));
        let nearest = best.insert(nearest.unwrap_or(trial));
        let on_line = |(x0, y0): (f64, f64), (x1, y1): (f64, f64)| x0 + (x1 - x0) * (goal - y0) / (y1 - y0);
        percent = match above {
            // Never near either end, so that the gap always narrows.
            Some(above) => on_line(below, above).clamp(below.0 * 0.8 + above.0 * 0.2, below.0 * 0.2 + above.0 * 0.8),
            None if below.1 > earlier.1 => on_line(earlier, below).clamp(below.0 * 1.02, below.0 * 8.0),
            None => below.0 * 2.0,
        };
        let is_tried = rounded(percent) <= below.0 || above.is_some_and(|(above, _)| rounded(percent) >= above);
        if nearest.miss(goal) <= NEAR_ENOUGH || is_tried || number == MOST_TRIALS {
            break;
        }
    }
    Ok(best.expect("there is at least one trial"))
}
