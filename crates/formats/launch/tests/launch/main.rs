mod arrays;
mod binding;
