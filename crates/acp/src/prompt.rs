//! An editor's prompt as input for the model. A part that cannot be passed on refuses the whole.

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Resource};
use uncut_protocol::Input;

use crate::backend::Backend;

#[derive(Default)]
pub struct Prompt {
    pub input: Input,
    /// What its images lost.
    pub notes: Vec<String>,
}

pub fn read(blocks: Vec<ContentBlock>, backend: &dyn Backend) -> Result<Prompt, String> {
    let (mut prompt, mut attached) = (Prompt::default(), String::new());
    let mut follows_text = false;
    for block in blocks {
        let is_text = matches!(block, ContentBlock::Text(_));
        match block {
            ContentBlock::Text(text) => {
                if follows_text {
                    prompt.input.text.push('\n');
                }
                prompt.input.text += &text.text;
            }
            ContentBlock::ResourceLink(link) => prompt.input.text += &format!("[{}]({})", link.name, link.uri),
            ContentBlock::Image(image) => prompt.add_image(&image.data, backend)?,
            ContentBlock::Resource(embedded) => match embedded.resource {
                // Editors put a mention in the middle of a sentence, so its text goes after the request.
                Resource::TextResourceContents(it) => {
                    prompt.input.text += &format!("<{}>", it.uri);
                    attached += &format!("\n\n<attached uri={:?}>\n{}\n</attached>", it.uri, it.text);
                }
                Resource::BlobResourceContents(it) => prompt
                    .add_image(&it.blob, backend)
                    .map_err(|why| format!("{} is not text, so it must be an image. {why}", it.uri))?,
                _ => return Err("uncut does not know this kind of resource. Send it as text.".into()),
            },
            _ => return Err("uncut takes text, images and resources, and no audio. Nothing was sent.".into()),
        }
        follows_text = is_text;
    }
    prompt.input.text += &attached;
    if prompt.input.text.trim().is_empty() && prompt.input.images.is_empty() {
        return Err("The prompt is empty. Say what to do.".into());
    }
    Ok(prompt)
}

impl Prompt {
    fn add_image(&mut self, base64: &str, backend: &dyn Backend) -> Result<(), String> {
        let number = self.input.images.len() + 1;
        let (image, note) = backend.image(base64).map_err(|why| format!("Cannot attach image {number}: {why}"))?;
        self.input.images.push(image);
        self.notes.extend(note.map(|note| format!("Image {number}: {note}")));
        Ok(())
    }
}
