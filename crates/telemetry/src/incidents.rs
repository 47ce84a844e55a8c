//! The last few stretches that were not calm, for an operator who arrives after them.

use bytemuck::{Pod, Zeroable};
use coldgate_admission::Millis;

use crate::diagnosis::WINDOW;
use crate::label::Label;
use crate::{Finding, Kind};

const KEPT: usize = 8;
const SENTENCES: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Incident {
    pub from: Millis,
    /// Zero if unused.
    pub to: Millis,
    /// Its place in [`Kind::ALL`].
    kind: u64,
    /// The severity and the cold requests at its height, which is when the evidence was taken.
    height: [u64; 2],
    evidence: [Label; SENTENCES],
}

impl Incident {
    pub fn kind(&self) -> Kind {
        Kind::ALL[self.kind as usize]
    }

    pub fn evidence(&self) -> Vec<String> {
        self.evidence.iter().map(Label::text).filter(|sentence| !sentence.is_empty()).collect()
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Incidents([Incident; KEPT]);

impl Incidents {
    /// Extends the incident of this kind if it has only just paused, and otherwise begins one.
    pub fn note(&mut self, finding: &Finding, cold_requests: u64, now: Millis) {
        let kind = finding.kind as u64;
        let is_other = |it: &Incident| it.kind != kind || it.to + WINDOW < now;
        let incident = self.0.iter_mut().min_by_key(|it| (is_other(it), it.to)).expect("it has rows");
        if is_other(incident) {
            *incident = Incident { from: now, kind, ..Incident::zeroed() };
        }
        let height = [finding.severity as u64, cold_requests];
        if height > incident.height {
            let sentence = |at| Label::new(finding.evidence.get(at).map_or(&[], String::as_bytes));
            (incident.height, incident.evidence) = (height, std::array::from_fn(sentence));
        }
        incident.to = now;
    }

    pub fn latest_first(&self) -> Vec<Incident> {
        let mut incidents: Vec<Incident> = self.0.iter().filter(|it| it.to > 0).copied().collect();
        incidents.sort_by_key(|it| std::cmp::Reverse(it.to));
        incidents
    }
}
