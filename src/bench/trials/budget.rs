//! The money of a run that has a cap.

pub(super) struct Budget {
    /// What is neither spent nor set aside for a trial that is running. `None` without a cap.
    left: Option<f64>,
    /// How many more trials may start beside those that run.
    free_jobs: usize,
}

impl Budget {
    pub(super) fn new(dollars: Option<f64>, jobs: usize) -> Self {
        Self { left: dollars, free_jobs: jobs }
    }

    /// A starting trial's share, such that the running trials cannot spend more than is left.
    pub(super) fn set_aside(&mut self) -> Option<f64> {
        let left = self.left.as_mut()?;
        let share = *left / self.free_jobs.max(1) as f64;
        *left -= share;
        self.free_jobs = self.free_jobs.saturating_sub(1);
        Some(share)
    }

    pub(super) fn settle(&mut self, share: Option<f64>, spent: f64) {
        self.left = self.left.zip(share).map(|(left, share)| left + share - spent);
        self.free_jobs += 1;
    }
}
