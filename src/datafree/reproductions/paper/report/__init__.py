"""The paper's claims, and the page that shows them."""
