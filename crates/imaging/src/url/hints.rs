//! Fills in `w=auto` and `dpr=auto` from client hints, in few enough steps to be cached.

use super::Asked;
use super::draft::Draft;
use super::values::Manner;

const DENSITIES: [f64; 7] = [1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0];

/// In CSS pixels.
const WIDTHS: [u16; 12] = [320, 480, 640, 768, 960, 1280, 1600, 1920, 2560, 3200, 3840, 5000];

/// What the response has to say about the hints.
#[derive(Default)]
pub struct Hints {
    pub vary: Vec<&'static str>,
    pub content_dpr: Option<f32>,
}

impl Hints {
    #[inline]
    pub fn apply(draft: &mut Draft, asked: &Asked<'_>) -> Self {
        let mut hints = Self::default();
        if draft.auto_dpr && (draft.auto_width || draft.is_sized()) {
            draft.dpr = hints.consult(asked, ["Sec-CH-DPR", "DPR"]).and_then(|hint| {
                DENSITIES.into_iter().min_by(|a, b| (a - hint).abs().total_cmp(&(b - hint).abs()))
            });
        }
        if draft.auto_width {
            // `Width` is in the screen's pixels already, and `dpr` is yet to be multiplied in.
            let slot =
                hints.consult(asked, ["Sec-CH-Width", "Width"]).map(|hint| hint / draft.dpr.unwrap_or(1.0));
            let hint = slot.or_else(|| hints.consult(asked, ["Sec-CH-Viewport-Width", "Viewport-Width"]));
            let [.., widest] = WIDTHS.map(f64::from);
            let step =
                |hint| WIDTHS.into_iter().map(f64::from).find(|&width| width >= hint).unwrap_or(widest);
            draft.width = hint.map(step);
        }
        hints.content_dpr = draft.dpr.filter(|_| draft.auto_dpr && draft.is_sized()).map(|dpr| dpr as f32);
        hints
    }

    /// The first of the headers that holds a positive number.
    fn consult(&mut self, asked: &Asked<'_>, names: [&'static str; 2]) -> Option<f64> {
        names.into_iter().find_map(|name| {
            self.vary.push(name);
            let value = str::from_utf8((asked.header)(name)?.trim_ascii()).ok()?;
            Manner::Strict.number(value, "", f64::MIN_POSITIVE..=f64::from(u32::MAX))
        })
    }
}
