//! Line charts in SVG, with evenly spaced points.

use maud::{Markup, html};

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 260.0;
const LEFT: f64 = 52.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 44.0;

/// More points than this get neither a dot nor a label each.
const FEW: usize = 16;

pub struct Chart<'a> {
    pub title: &'a str,
    pub axis: &'a str,
    pub labels: Vec<String>,
    /// A name, and a value for each label.
    pub series: Vec<(&'a str, Vec<Option<f64>>)>,
    /// The objective. It is left out if it would flatten the lines.
    pub limit: Option<f64>,
}

impl Chart<'_> {
    pub fn markup(&self) -> Markup {
        let highest =
            self.series.iter().flat_map(|(_, values)| values).flatten().fold(0.001, |a: f64, &b| a.max(b));
        let limit = self.limit.filter(|&limit| limit < 4.0 * highest);
        let tick = tick(limit.unwrap_or(0.0).max(highest));
        let ticks = (limit.unwrap_or(0.0).max(highest) / tick).ceil();
        let count = self.labels.len();
        let x = |at: usize| (LEFT + (RIGHT - LEFT) * (at as f64 + 0.5) / count as f64).round();
        let y = |value: f64| (BOTTOM - (BOTTOM - TOP) * value / (ticks * tick)).round();
        let decimals = (-tick.log10().floor()).max(0.0) as usize;
        html! {
            figure {
                figcaption {
                    b { (self.title) }
                    @for (kind, (name, _)) in self.series.iter().enumerate().filter(|_| self.series.len() > 1) {
                        span class={ "key s" (kind) } { (name) }
                    }
                    @if limit.is_some() { span."key limit" { "objective" } }
                }
                svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(self.title) {
                    @for value in (0..=ticks as u32).map(|at| f64::from(at) * tick) {
                        line.grid x1=(LEFT) x2=(RIGHT) y1=(y(value)) y2=(y(value)) {}
                        text x=(LEFT - 8.0) y=(y(value) + 4.0) text-anchor="end" { (format!("{value:.decimals$}")) }
                    }
                    @for (at, label) in self.labels.iter().enumerate().step_by(count.div_ceil(FEW).max(1)) {
                        text x=(x(at)) y=(BOTTOM + 18.0) text-anchor="middle" { (label) }
                    }
                    text x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 6.0) text-anchor="middle" { (self.axis) }
                    @if let Some(limit) = limit { line.limit x1=(LEFT) x2=(RIGHT) y1=(y(limit)) y2=(y(limit)) {} }
                    @for (kind, (name, values)) in self.series.iter().enumerate() {
                        @let points = || values.iter().enumerate().filter_map(|(at, &value)| Some((at, value?)));
                        g class={ "s" (kind) } {
                            polyline points={ @for (at, value) in points() { (x(at)) "," (y(value)) " " } } {}
                            @for (at, value) in points().filter(|_| count <= FEW) {
                                circle cx=(x(at)) cy=(y(value)) r="3.5" { title { (format!("{name}: {value:.1}")) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// 1, 2 or 5 times a power of ten, of which at most five reach `highest`.
fn tick(highest: f64) -> f64 {
    let power = 10_f64.powf((highest / 5.0).log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|digit| digit * power)
        .find(|tick| 5.0 * tick >= highest)
        .unwrap_or(10.0 * power)
}
