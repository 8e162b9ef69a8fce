//! A place in a list of items that take one or more rows each. Moving costs the rows moved, whatever the list's length.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub item: usize,
    pub row: usize,
}

pub trait Rows {
    fn items(&self) -> usize;
    /// At least 1.
    fn height(&mut self, item: usize) -> usize;

    fn last_row_of(&mut self, item: usize) -> Spot {
        Spot { item, row: self.height(item) - 1 }
    }

    /// Stops at the last row.
    fn below(&mut self, Spot { mut item, row }: Spot, rows: usize) -> Spot {
        let mut row = row + rows;
        while row >= self.height(item) && item + 1 < self.items() {
            row -= self.height(item);
            item += 1;
        }
        Spot { item, row }.min(self.last_row_of(item))
    }

    /// Stops at the first row.
    fn above(&mut self, Spot { mut item, mut row }: Spot, rows: usize) -> Spot {
        while row < rows && item > 0 {
            item -= 1;
            row += self.height(item);
        }
        Spot { item, row: row.saturating_sub(rows) }
    }

    /// The top of the page that ends with the last row.
    fn last_page(&mut self, page: usize) -> Spot {
        let end = self.last_row_of(self.items().saturating_sub(1));
        self.above(end, page.saturating_sub(1))
    }

    /// The rows of the page that starts at `top`.
    fn page(&mut self, top: Spot, page: usize) -> Vec<Spot> {
        let first = (self.items() > 0).then(|| self.below(top, 0));
        std::iter::successors(first, |spot| Some(self.below(*spot, 1)).filter(|next| next != spot)).take(page).collect()
    }
}
